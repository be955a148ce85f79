import { binaryEvent, type EventData, type RecordedEvent } from '@eventstore/db-client';
import { hashLeaf } from '../../../domain/proof/merkle.js';
import type { SerializedRecord } from '../../../domain/record/record.js';

/** A record as it is stored in the stream. `commitMac` is empty, except in the last record of a commit. */
export interface StreamRecord extends SerializedRecord {
  commitMac: string;
}

// The metadata holds what must survive a redaction. It is not JSON, which the client would parse, losing the bytes.
const METADATA_PATTERN = /^gatebook-1 (\S*)\n(.*)$/s;
const SALT_LENGTH = 32;
const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** The server tells a retry from a conflict only by event id, so the id is derived from the leaf hash. */
export function encodeStreamEvent(type: string, { leaf, salt, data, commitMac }: StreamRecord): EventData {
  const id = hashLeaf(leaf).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-4$3-8$4-$5');
  const content = salt === null || data === null ? '' : salt + data;
  const metadata = encoder.encode(`gatebook-1 ${commitMac}\n${leaf}`);
  return binaryEvent({ id, type, data: encoder.encode(content), metadata });
}

/** Returns undefined for an event that Gatebook did not write. */
export function decodeStreamEvent({ data, metadata }: RecordedEvent): StreamRecord | undefined {
  const [, commitMac, leaf] =
    METADATA_PATTERN.exec(metadata instanceof Uint8Array ? decoder.decode(metadata) : '') ?? [];
  if (commitMac === undefined || leaf === undefined || !(data instanceof Uint8Array)) return undefined;
  // Redacted data is empty, or consists of one repeated byte.
  if (data.every((byte) => byte === data[0])) return { leaf, commitMac, salt: null, data: null };
  const content = decoder.decode(data);
  return { leaf, commitMac, salt: content.slice(0, SALT_LENGTH), data: content.slice(SALT_LENGTH) };
}
