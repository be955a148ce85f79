import type { DataOf } from '../events/catalog.js';

/** A traced run without output sends a heartbeat at this interval, which distinguishes it from a killed run. */
export const RUN_HEARTBEAT_MS = 60_000;

export function decodeRunOutput({ text, base64 }: DataOf<'run.output'>): Buffer {
  return typeof text === 'string' ? Buffer.from(text) : Buffer.from(base64 ?? '', 'base64');
}
