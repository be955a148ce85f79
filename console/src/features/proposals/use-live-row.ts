import type { UseQueryResult } from '@tanstack/react-query';
import { useState } from 'react';
import type { AuditRow } from '../../../../src/domain/audit/audit-row.js';
import { path } from '../../../../src/sdk/path.js';
import { LIVE_POLL_INTERVAL_MS, useApiQuery } from '../../api.js';

interface LiveRow {
  row: AuditRow;
  /** Replaces `row` with the response to a command. */
  setRow: (row: AuditRow) => void;
  /** Set while the row cannot be refreshed. */
  error: Error | null;
}

/**
 * Returns the latest known version of `initialRow`. That is `polledRow` while the parent supplies it. Otherwise the
 * hook reads the row itself, and repeats that while `isPolling`.
 */
export function useLiveRow(initialRow: AuditRow, polledRow: AuditRow | undefined, isPolling: boolean): LiveRow {
  const { data, error } = useProposalQuery(polledRow ? null : initialRow.proposal, isPolling);
  const [row, setRow] = useState(initialRow);
  const candidate = polledRow ?? data;
  // A poll that began before a command can end after it. A pause or a correction changes a row but not its `lastSeq`.
  if (candidate && candidate !== row && candidate.lastSeq >= row.lastSeq) setRow(candidate);
  return { row, setRow, error };
}

/** Reads the row of the proposal `id`, unless `id` is null. */
export function useProposalQuery(id: string | null, isPolling: boolean): UseQueryResult<AuditRow> {
  const options = { enabled: id !== null, refetchInterval: isPolling && LIVE_POLL_INTERVAL_MS };
  return useApiQuery<AuditRow>(path`/v1/proposals/${id ?? ''}`, {}, options);
}
