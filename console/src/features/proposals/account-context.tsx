import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { Account } from '../../../../src/domain/accounts/responses.js';
import type { AuditRow } from '../../../../src/domain/audit/audit-row.js';
import type { Page } from '../../../../src/domain/page.js';
import { path } from '../../../../src/sdk/path.js';
import { useApiQuery } from '../../api.js';
import { ChangeList } from '../../components/arguments-view.js';
import { AuditSection } from '../../components/audit-sections.js';
import { RowSummary, StatusBadge } from '../../components/audit-values.js';
import { QueryAlert, QueryState } from '../../components/query-state.js';
import { Age } from '../../components/values.js';
import { listJsonChanges } from '../../json-changes.js';

const RECENT_ROW_COUNT = 5;

/** Renders how the facts of the account of `row` have changed since the proposal, and the account's other actions. */
export function AccountContext({ row, isPolling }: { row: AuditRow; isPolling: boolean }): ReactNode {
  const { id } = row.account;
  const options = isPolling ? {} : { refetchInterval: false as const };
  const accountQuery = useApiQuery<Account>(path`/v1/accounts/${id}`, {}, options);
  const { data: account } = accountQuery;
  const params = { order: 'desc', limit: RECENT_ROW_COUNT + 1 };
  const rowsQuery = useApiQuery<Page<AuditRow>>(path`/v1/accounts/${id}/audit`, params, options);
  const canCompareFacts = account && !account.erased && row.facts && account.seq > (row.factsSeq ?? Infinity);
  const factChanges = canCompareFacts ? listJsonChanges(row.facts, account.facts) : [];
  return (
    <>
      {!rowsQuery.error && <QueryAlert query={accountQuery} isOptional />}
      {factChanges.length > 0 && (
        <AuditSection title="Facts that have changed since">
          <ChangeList changes={factChanges} />
        </AuditSection>
      )}
      <AuditSection title="Recent actions on this account">
        <QueryState query={rowsQuery}>{(page) => <RecentActions page={page} row={row} />}</QueryState>
      </AuditSection>
    </>
  );
}

function RecentActions({ page, row }: { page: Page<AuditRow>; row: AuditRow }): ReactNode {
  const otherRows = page.items.filter(({ seq }) => seq !== row.seq);
  if (otherRows.length === 0 && page.next === null) return <p>There are no others.</p>;
  return (
    <>
      <ul className="recent-actions" aria-label="Recent actions">
        {otherRows.slice(0, RECENT_ROW_COUNT).map((otherRow) => (
          <li key={otherRow.seq}>
            <RowSummary row={otherRow} />
            <p className="metadata">
              <StatusBadge row={otherRow} /> <Age since={otherRow.time} /> ago
            </p>
          </li>
        ))}
      </ul>
      {(page.next !== null || otherRows.length > RECENT_ROW_COUNT) && (
        <Link href={path`/accounts/${row.account.id}`}>Older actions</Link>
      )}
    </>
  );
}
