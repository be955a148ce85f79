import { accountsProjection } from '../../../projections/accounts/projection.js';
import type { LedgerRuntime } from '../ledger/ledger-runtime.js';

const CHANGE_TYPES = new Set<string>([...(accountsProjection.dataTypes ?? []), 'event.corrected', 'data.erased']);

/**
 * Tracks how far the accounts projection must have read for a search to be current. On a busy ledger the projection
 * is nearly always behind the head, but rarely behind a record that changes it.
 */
export class AccountChangeTracker {
  private observedSize = 0;
  private requiredPosition = 0;

  constructor(private readonly ledger: LedgerRuntime) {
    ledger.committed$.subscribe(({ records }) => {
      const [firstRecord] = records;
      if (!firstRecord) return;
      this.skipTo(firstRecord.seq);
      const lastChange = records.findLast(({ type }) => CHANGE_TYPES.has(type));
      if (lastChange) this.requiredPosition = Math.max(this.requiredPosition, lastChange.seq + 1);
      this.observedSize = Math.max(this.observedSize, firstRecord.seq + records.length);
    });
  }

  getRequiredPosition(): number {
    this.skipTo(this.ledger.head.size);
    return this.requiredPosition;
  }

  /** Records before `size` that were not observed, such as those of another instance, count as changes. */
  private skipTo(size: number): void {
    if (size > this.observedSize) this.requiredPosition = this.observedSize = size;
  }
}
