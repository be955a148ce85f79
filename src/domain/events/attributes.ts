import { toCanonicalJson, type JsonObject } from '../json.js';
import { matchesDataDigest, type LedgerRecord } from '../record/record.js';
import type { UncommittedEvent } from './uncommitted-event.js';

/** The field of `data` that holds the attributes of a CloudEvent, so that an erasure removes them. */
export const ATTRIBUTES_FIELD = 'cloudEventAttributes';

/**
 * Returns true if `event` has the data of `original`, apart from the attributes of a CloudEvent. A retry can differ in
 * those: `traceparent` changes, and binary mode sends every value as a string. `original` must not be erased, and
 * `originalData` is its canonical data if it has no digest yet.
 */
export function matchesOriginalData(event: UncommittedEvent, original: LedgerRecord, originalData?: string): boolean {
  let { canonicalData } = event;
  if (event.outline.hasAttributes ?? original.outline.hasAttributes) {
    const attributes = original.outline.hasAttributes && (original.data as JsonObject | undefined)?.[ATTRIBUTES_FIELD];
    canonicalData = toCanonicalJson({ ...(event.data as JsonObject), [ATTRIBUTES_FIELD]: attributes });
  }
  return originalData === undefined ? matchesDataDigest(original, canonicalData) : canonicalData === originalData;
}
