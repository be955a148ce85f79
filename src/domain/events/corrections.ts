import type { JsonObject } from '../json.js';
import { defineLastSeqAggregate } from '../ledger/aggregate.js';
import { getProvenance, type Attribution, type LedgerRecord, type RecordOf } from '../record/record.js';

export interface Correction extends Attribution {
  /** The seq of the corrected event. */
  corrects: number;
  reason: string | null;
  /** The corrected `data` of that event, or null if the correction has none. */
  data: JsonObject | null;
  /** The corrected `account` of that event, or null if the correction has none. */
  account: string | null;
  /** Set if this correction's content, and any further corrections, are left out. `/v1/events/{seq}/corrections` has all. */
  omitted?: true;
}

export function toCorrection(record: RecordOf<'event.corrected'>): Correction {
  const { reason = null, data = null, account = null } = record.data ?? {};
  const omitted = (record.data === undefined && record.datasalt !== undefined) || undefined;
  return { ...getProvenance(record), corrects: record.outline.seq, by: record.authid, reason, data, account, omitted };
}

/** Returns a function that finds in `records` the corrections of `seqs`, including corrections of corrections. */
export function createCorrectionFinder(records: readonly LedgerRecord[]): (seqs: Iterable<number>) => Correction[] {
  const correctionRecords = records.filter((record) => record.type === 'event.corrected');
  const recordsByCorrectedSeq = Map.groupBy(correctionRecords, ({ outline }) => outline.seq);
  return (seqs) => {
    const targetSeqs = new Set(seqs);
    const corrections: Correction[] = [];
    for (const corrects of targetSeqs) {
      for (const record of recordsByCorrectedSeq.get(corrects) ?? []) {
        // The outer loop also visits the seqs that are added to the Set here.
        targetSeqs.add(record.seq);
        corrections.push(toCorrection(record));
      }
    }
    return corrections.sort((a, b) => a.seq - b.seq);
  };
}

/** Has a state for the seq of each record that has a correction or a delivery. */
export const referenceAggregate = defineLastSeqAggregate('event');
