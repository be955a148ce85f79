import { getProvenance, type LedgerRecord, type Provenance, type RecordOf } from '../record/record.js';

/** The status of a note's delivery to one target, from the successful attempt or else the last one. */
export interface Delivery extends Provenance {
  target: string;
  /** `rehearsed`: a drill reached the target and wrote nothing. `failed`: pending or abandoned. */
  outcome: 'delivered' | 'rehearsed' | 'failed';
  attempts: number;
  reason: string | null;
}

export type DeliveryRecord = RecordOf<'delivery.succeeded' | 'delivery.failed'>;

export function isDeliveryAttempt(record: LedgerRecord): record is DeliveryRecord {
  return record.type === 'delivery.succeeded' || record.type === 'delivery.failed';
}

export function isNoteDelivery(record: LedgerRecord): record is DeliveryRecord {
  return isDeliveryAttempt(record) && record.outline.topic === 'note';
}

/** Returns one delivery per target. `attempts` are the attempts for one execution, in seq order. */
export function summarizeDeliveries(attempts: readonly DeliveryRecord[]): Delivery[] {
  return [...Map.groupBy(attempts, ({ outline }) => outline.target)].flatMap(([target, targetAttempts]) => {
    const last = targetAttempts.find(({ type }) => type === 'delivery.succeeded') ?? targetAttempts.at(-1);
    if (!last) return [];
    const outcome = last.type === 'delivery.failed' ? 'failed' : last.outline.rehearsed ? 'rehearsed' : 'delivered';
    const reason = last.data?.reason ?? null;
    return { target, outcome, attempts: targetAttempts.length, reason, ...getProvenance(last) };
  });
}
