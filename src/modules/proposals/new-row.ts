import type { AuditRow } from '../../domain/audit/audit-row.js';
import { buildAuditRows } from '../../domain/audit/row-builder.js';
import { referenceAggregate } from '../../domain/events/corrections.js';
import type { LedgerRecord } from '../../domain/record/record.js';
import type { LedgerStateReader } from '../ledger/append-handler.js';
import { areClaimsPaused } from './proposal.handler.js';

/**
 * Returns a function that builds the row of the proposal that the request has just staged, which saves reading it back
 * after the commit. Returns undefined if the row depends on further records: a pause, or a correction of the facts.
 */
export function prepareNewRow(stateReader: LedgerStateReader): (() => AuditRow | undefined) | undefined {
  const records: LedgerRecord[] = [];
  for (let record; (record = stateReader.getRecord(stateReader.head.size + records.length));) records.push(record);
  const factsSeq = records[0]?.outline.factsSeq;
  if (factsSeq === undefined || areClaimsPaused(stateReader)) return undefined;
  if (stateReader.getState(referenceAggregate, String(factsSeq))) return undefined;
  const [facts, nowMs] = [stateReader.getRecord(factsSeq), stateReader.nowMs];
  // The records get their salts only when they join the commit.
  return facts && (() => buildAuditRows(records, [facts], nowMs)[0]);
}
