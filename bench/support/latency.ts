import { setTimeout as sleep } from 'node:timers/promises';
import { getPercentile } from './statistics.js';

/** Runs `operation` `sampleCount` times. Returns a table row of `label`, the median and the p95 in milliseconds. */
export async function measureLatency(
  label: string,
  operation: () => Promise<unknown>,
  sampleCount = 300,
  delayMs = 0,
): Promise<string[]> {
  const samplesMs: number[] = [];
  while (samplesMs.length < sampleCount) {
    if (delayMs > 0) await sleep(delayMs);
    const startMs = performance.now();
    await operation();
    samplesMs.push(performance.now() - startMs);
  }
  return [label, ...[0.5, 0.95].map((fraction) => getPercentile(samplesMs, fraction).toFixed(1))];
}

export const pickIndex = (length: number): number => Math.floor(Math.random() * length);
