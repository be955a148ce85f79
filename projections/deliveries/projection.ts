import sql from 'sql-template-tag';
import { isDeliveryAttempt } from '../../src/domain/deliveries/delivery-attempts.js';
import type { TargetSubscription } from '../../src/domain/deliveries/events.js';
import { getClosedProposalId, getDeliveryTopics, isSubscribed } from '../../src/domain/deliveries/topics.js';
import { getProposalId } from '../../src/domain/proposals/proposal-state.js';
import { getClockMs, type LedgerRecord } from '../../src/domain/record/record.js';
import type { Queryable } from '../../src/infrastructure/database/database.js';
import { toRecordset, type Projection } from '../projection.js';
import { applyAttempts } from './attempts.js';
import { applyDiscard, applyResend } from './dead-letters.js';

/**
 * The undelivered messages: one row per event, topic and target that was configured at the time of the event, until the
 * log records a success or a discard. A rebuild therefore produces the same rows and resends nothing.
 *
 * `status` is `pending`, `dead` or `superseded`. `awaited` is the proposal of an approval request. `is_ordered` is set
 * for notes, which are delivered in order per account. A target's `gone_endpoint` and `paused_endpoint` are the
 * fingerprints of the URLs that asked to receive no more messages, and none until `paused_until_ms`.
 */
export const outboxProjection: Projection = {
  name: 'outbox',
  version: 3,
  dataTypes: ['targets.recorded'],
  tables: {
    outbox_targets: `name text collate "C" primary key, topics text[] not null, groups text[], gone_endpoint text,
      paused_endpoint text, paused_from_ms bigint, paused_until_ms bigint`,
    outbox: `seq bigint, topic text collate "C", target text collate "C", awaited text collate "C",
      account text collate "C", is_ordered boolean not null, status text not null, queued_ms bigint not null,
      failures bigint not null, failed_seq bigint, failed_ms bigint, retry_ms bigint, abandoned text,
      primary key (seq, topic, target)`,
  },
  indexes: [
    'outbox (awaited) where awaited is not null',
    'outbox (status, target, seq)',
    'outbox (account, target, status, seq) where is_ordered',
  ],

  async apply(transaction, records) {
    let start = 0;
    for (const [index, record] of records.entries()) {
      const { type } = record;
      if (type !== 'targets.recorded' && type !== 'deliveries.resent' && type !== 'deliveries.discarded') continue;
      await applySegment(transaction, records.slice(start, index));
      if (type === 'targets.recorded') await replaceTargets(transaction, record.data?.targets ?? []);
      else if (type === 'deliveries.resent') await applyResend(transaction, record.outline, getClockMs(record));
      else await applyDiscard(transaction, record.outline);
      start = index + 1;
    }
    await applySegment(transaction, start === 0 ? records : records.slice(start));
  },
};

async function replaceTargets(transaction: Queryable, targets: TargetSubscription[]): Promise<void> {
  await transaction.query(sql`delete from outbox_targets where name <> all(${targets.map(({ name }) => name)})`);
  await transaction.query(sql`insert into outbox_targets ${toRecordset('outbox_targets', targets)}
    on conflict (name) do update set topics = excluded.topics, groups = excluded.groups`);
  // A removed target's deliveries stay pending until it is added again, except approval requests, which go stale.
  await transaction.query(
    'delete from outbox where awaited is not null and not exists (select from outbox_targets where name = target and topic = any(topics))',
  );
}

/** Applies a range of records during which no target changed, and no dead letter was resent or discarded. */
async function applySegment(transaction: Queryable, records: readonly LedgerRecord[]): Promise<void> {
  const causes = records.filter((record) => getDeliveryTopics(record).length > 0 || getClosedProposalId(record));
  const targets =
    causes.length > 0
      ? await transaction.query<TargetSubscription>('select name, topics, groups from outbox_targets')
      : [];
  if (targets.length > 0) {
    await insertDeliveries(transaction, causes, targets);
    await deleteClosedApprovalRequests(transaction, causes);
  }
  // An attempt that was in progress when its target was removed is recorded after the removal.
  await applyAttempts(transaction, records.filter(isDeliveryAttempt));
}

async function insertDeliveries(
  transaction: Queryable,
  records: readonly LedgerRecord[],
  targets: readonly TargetSubscription[],
): Promise<void> {
  const rows = records.flatMap((record) =>
    getDeliveryTopics(record).flatMap((topic) => {
      const row = {
        seq: record.seq,
        topic,
        awaited: topic === 'approval' ? getProposalId(record) : undefined,
        account: record.account,
        is_ordered: topic === 'note' && !record.outline.drill,
        status: 'pending',
        queued_ms: getClockMs(record),
        failures: 0,
      };
      return targets
        .filter((target) => isSubscribed(target, topic, record))
        .map(({ name }) => ({ ...row, target: name }));
    }),
  );
  if (rows.length > 0) await transaction.query(sql`insert into outbox ${toRecordset('outbox', rows)}`);
}

async function deleteClosedApprovalRequests(transaction: Queryable, records: readonly LedgerRecord[]): Promise<void> {
  const closings = records.flatMap((record) => {
    const awaited = getClosedProposalId(record);
    return awaited === undefined ? [] : { awaited, seq: record.seq };
  });
  if (closings.length === 0) return;
  await transaction.query(sql`delete from outbox using (${toRecordset('outbox', closings)}) as closing
    where outbox.awaited = closing.awaited and outbox.seq < closing.seq`);
}
