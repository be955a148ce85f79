import type { LedgerRecord } from '../record/record.js';
import { createRecordFailure, type VerificationFailure } from './verification-failure.js';

/** Checks that every record without `data` is listed by a later `data.erased` record. Feed it in seq order. */
export class ErasureTracker {
  /** The seqs of the records without `data` that no erasure has listed yet. */
  readonly unlistedSeqs = new Set<number>();
  /** The seqs that an erasure lists but that still have `data`, as in a copy made during an erasure. */
  readonly unerasedSeqs: number[] = [];
  readonly missingDataSeqs = new Set<number>();

  addMissingData(seq: number): void {
    this.missingDataSeqs.add(seq);
    this.unlistedSeqs.add(seq);
  }

  /** Returns true if `record` is an erasure that lists a record which was unlisted until now. */
  addRecord(record: LedgerRecord, hasData = true): boolean {
    if (!hasData) this.addMissingData(record.seq);
    if (record.type !== 'data.erased') return false;
    const unlistedCount = this.unlistedSeqs.size;
    for (const seq of record.data?.seqs ?? []) {
      if (this.missingDataSeqs.has(seq)) this.unlistedSeqs.delete(seq);
      else this.unerasedSeqs.push(seq);
    }
    return this.unlistedSeqs.size < unlistedCount;
  }

  assertAllListed(): void {
    const [seq] = this.unlistedSeqs;
    if (seq !== undefined) throw createMissingDataFailure(seq);
  }
}

export function createMissingDataFailure(seq: number): VerificationFailure {
  return createRecordFailure(seq, 'has lost its content, and no erasure lists it');
}
