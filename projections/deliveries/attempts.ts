import sql from 'sql-template-tag';
import { MAX_CLOCK_SKEW_MS } from '../../src/domain/clock.js';
import type { DeliveryRecord } from '../../src/domain/deliveries/delivery-attempts.js';
import { getClockMs, type RecordOf } from '../../src/domain/record/record.js';
import type { Queryable } from '../../src/infrastructure/database/database.js';
import { toRecordset } from '../projection.js';

type FailureRecord = RecordOf<'delivery.failed'>;

const IS_SAME_DELIVERY = sql`(outbox.seq, outbox.topic, outbox.target) = (attempt.seq, attempt.topic, attempt.target)`;

/** Applies recorded attempts to the outbox and to the state of their targets. */
export async function applyAttempts(transaction: Queryable, attempts: readonly DeliveryRecord[]): Promise<void> {
  const failures = attempts.filter((attempt) => attempt.type === 'delivery.failed');
  await updateFailedDeliveries(transaction, failures);
  for (const failure of failures) await updateTargetState(transaction, failure);
  // A drill's delivery is not retried, because the user who runs the drill is waiting for its result.
  const finishedRows = attempts.filter(({ type, outline }) => type === 'delivery.succeeded' || outline.drill);
  if (finishedRows.length > 0) {
    const finished = toRecordset('outbox', finishedRows.map(getDeliveryKey));
    await transaction.query(sql`delete from outbox using (${finished}) as attempt where ${IS_SAME_DELIVERY}`);
  }
  await supersedeEarlierNotes(transaction, attempts);
}

function getDeliveryKey({ outline }: DeliveryRecord): { seq: number; topic: string; target: string } {
  return { seq: outline.cause, topic: outline.topic, target: outline.target };
}

async function updateFailedDeliveries(transaction: Queryable, failures: readonly FailureRecord[]): Promise<void> {
  if (failures.length === 0) return;
  // Grouped by delivery, because a statement can update a row only once.
  const groups = Map.groupBy(failures, (failure) => Object.values(getDeliveryKey(failure)).join(' '));
  const rows = [...groups.values()].flatMap((group) =>
    group.slice(-1).map((last) => ({
      ...getDeliveryKey(last),
      failures: group.length,
      failed_seq: last.seq,
      failed_ms: getClockMs(last),
      retry_ms: getClockMs(last) + (last.outline.retryDelayMs ?? 0),
      abandoned: group.findLast(({ outline }) => outline.abandoned)?.outline.abandoned,
    })),
  );
  await transaction.query(sql`
    update outbox set failures = outbox.failures + attempt.failures, failed_seq = attempt.failed_seq,
      failed_ms = attempt.failed_ms, retry_ms = attempt.retry_ms, abandoned = coalesce(attempt.abandoned, outbox.abandoned),
      status = case when outbox.status = 'pending' and attempt.abandoned is not null then 'dead' else outbox.status end
    from (${toRecordset('outbox', rows)}) as attempt where ${IS_SAME_DELIVERY}`);
}

async function updateTargetState(transaction: Queryable, failure: FailureRecord): Promise<void> {
  const { target, endpoint, pauseMs } = failure.outline;
  if (endpoint === undefined) return;
  if (pauseMs === undefined) {
    await transaction.query(sql`update outbox_targets set gone_endpoint = ${endpoint} where name = ${target}`);
    return;
  }
  const fromMs = getClockMs(failure);
  // A longer pause stays in force, unless it began in the future, under a wrong clock.
  await transaction.query(sql`
    update outbox_targets set paused_endpoint = ${endpoint}, paused_from_ms = ${fromMs}, paused_until_ms = ${fromMs + pauseMs}
    where name = ${target} and (paused_endpoint is distinct from ${endpoint}
      or paused_until_ms < ${fromMs + pauseMs} or paused_from_ms > ${fromMs + MAX_CLOCK_SKEW_MS})`);
}

/** Once a note may have reached its target, a resend of an earlier note of that account could overwrite it. */
async function supersedeEarlierNotes(transaction: Queryable, attempts: readonly DeliveryRecord[]): Promise<void> {
  const rows = attempts.flatMap((attempt) => {
    const mayHaveArrived = attempt.type === 'delivery.succeeded' || attempt.outline.mayHaveArrived;
    const isNote = attempt.outline.topic === 'note' && !attempt.outline.drill;
    return isNote && mayHaveArrived ? { ...getDeliveryKey(attempt), account: attempt.account } : [];
  });
  if (rows.length === 0) return;
  await transaction.query(sql`
    update outbox set status = 'superseded' from (${toRecordset('outbox', rows)}) as attempt
    where outbox.is_ordered and (outbox.account, outbox.target) = (attempt.account, attempt.target)
      and outbox.status in ('pending', 'dead') and outbox.seq < attempt.seq`);
}
