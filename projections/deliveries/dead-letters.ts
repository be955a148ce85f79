import sql, { type Sql } from 'sql-template-tag';
import type { DeadLetterSelection } from '../../src/domain/deliveries/events.js';
import type { Queryable } from '../../src/infrastructure/database/database.js';
import { joinConditions, matchColumns } from '../../src/infrastructure/database/pagination.js';
import type { QueryContext } from '../projection.js';

export type DeadLetterFilter = Omit<DeadLetterSelection, 'through'>;

export const IS_DEAD_LETTER = sql`status in ('dead', 'superseded')`;
/** A newer pending note may already be in transit, so a resent note could arrive after it. */
const HAS_NEWER_PENDING_NOTE = sql`outbox.is_ordered and exists (
  select from outbox as newer where newer.is_ordered and (newer.account, newer.target) = (outbox.account, outbox.target)
    and newer.status = 'pending' and newer.seq > outbox.seq offset 0)`;
const ABANDONED_SEQ = sql`coalesce(failed_seq, seq)`;

function buildCondition({ cause, topic, target, through }: Partial<DeadLetterSelection>): Sql {
  return joinConditions(
    IS_DEAD_LETTER,
    ...matchColumns({ topic, target }),
    cause !== undefined && sql`seq = ${cause}`,
    through !== undefined && sql`${ABANDONED_SEQ} <= ${through}`,
  );
}

/** Returns the selected dead letters to the outbox with a new retry period, and enables their targets. */
export async function applyResend(
  transaction: Queryable,
  selection: DeadLetterSelection,
  nowMs: number,
): Promise<void> {
  const condition = sql`${buildCondition(selection)} and status = 'dead'`;
  await transaction.query(
    sql`update outbox set status = 'superseded' where ${condition} and ${HAS_NEWER_PENDING_NOTE}`,
  );
  await transaction.query(sql`
    with resent as (
      update outbox set status = 'pending', queued_ms = ${nowMs}, failures = 0, failed_seq = null, failed_ms = null,
        retry_ms = null, abandoned = null
      where ${condition} returning target
    )
    update outbox_targets set gone_endpoint = null where name in (select target from resent)`);
}

export async function applyDiscard(transaction: Queryable, selection: DeadLetterSelection): Promise<void> {
  await transaction.query(sql`delete from outbox where ${buildCondition(selection)}`);
}

export interface DeadLetterSummary {
  totalCount: number;
  /** The number of dead letters that a resend would return to the outbox. */
  resendableCount: number;
  /** The latest seq at which one of them was abandoned. Null if none matches. */
  through: number | null;
  /** Like `through`, for the dead letters that are not marked as superseded. */
  resendThrough: number | null;
}

export async function summarizeDeadLetters(
  { database }: QueryContext,
  filter: DeadLetterFilter,
): Promise<DeadLetterSummary> {
  const [summary] = await database.query<DeadLetterSummary>(sql`
    select count(*) as "totalCount", max(${ABANDONED_SEQ}) as through,
      count(*) filter (where status = 'dead' and not (${HAS_NEWER_PENDING_NOTE})) as "resendableCount",
      max(${ABANDONED_SEQ}) filter (where status = 'dead') as "resendThrough"
    from outbox where ${buildCondition(filter)}`);
  return summary ?? { totalCount: 0, resendableCount: 0, through: null, resendThrough: null };
}
