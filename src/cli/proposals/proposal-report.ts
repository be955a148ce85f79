import type { AuditRow } from '../../domain/audit/audit-row.js';
import { isStartedStatus } from '../../sdk/errors.js';
import { getDenialCode, isFinalDenial } from '../../sdk/proposals/denial.js';
import { formatRowLines } from '../audit/audit-row-report.js';

/** The proposal was rejected, withdrawn, superseded or erased, its approval expired, or an objection stands. */
export const EXIT_DENIED = 3;
/** The proposal is waiting for a decision or a check, or claims are paused. A later call can succeed. */
const EXIT_PENDING = 4;
/** The action may have taken effect. */
export const EXIT_OUTCOME_UNKNOWN = 5;

/** Returns the exit code for the state of `row`, which is 0 if the proposal is executable or has been executed. */
export function getExitCode(row: AuditRow): number {
  if (row.mayExecute || row.status === 'executed') return 0;
  if (isStartedStatus(row.status)) return EXIT_OUTCOME_UNKNOWN;
  const code = getDenialCode(row);
  return isFinalDenial(code) || code === 'objection' ? EXIT_DENIED : EXIT_PENDING;
}

/** Formats `row`, followed by the value for `--seen`. */
export function formatProposalLines(row: AuditRow): string[] {
  return [...formatRowLines(row), `  ${'Last seq'.padEnd(11)}${row.lastSeq}`];
}

/** Says whether the proposal can be executed, or else what prevents it. */
export function formatClaimStatus({ claimRefusal }: AuditRow): string {
  return claimRefusal?.detail ?? 'The proposal can be executed now.';
}
