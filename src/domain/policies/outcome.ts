import { SERVICE_NAME } from '../access/roles.js';
import type { LedgerRecord } from '../record/record.js';

/** The result of evaluating the policies on a proposal, as returned in its receipt. */
export interface PolicyOutcome {
  /** A proposal with the verdict `passed` still needs a person's decision. */
  verdict: 'passed' | 'blocked' | 'approved';
  /** `isError` is true if the rule could not be evaluated, for example because a fact is missing. */
  blocks: { gate: string; reason: string | null; isError: boolean }[];
  approvedBy: string | null;
  /** Set if a rule with `override: never` blocked the proposal, which is then rejected. */
  rejectedBy?: string;
}

/** Derives the outcome from the `records` of one proposal. Returns undefined if no rule was evaluated. */
export function getPolicyOutcome(records: readonly LedgerRecord[]): PolicyOutcome | undefined {
  const ruleRecords = records.filter(
    ({ type, authid, outline }) =>
      type !== 'proposal.made' && authid === SERVICE_NAME && outline.policySeq !== undefined && !outline.rechecked,
  );
  if (ruleRecords.length === 0) return undefined;
  const blocks = ruleRecords.flatMap(({ type, outline, data }) =>
    type === 'gate.blocked' ? { gate: outline.gate, reason: data?.reason ?? null, isError: !!outline.ruleError } : [],
  );
  const { decision, rule = null } = ruleRecords.find((record) => record.type === 'decision.made')?.outline ?? {};
  if (blocks.length > 0) return { verdict: 'blocked', blocks, approvedBy: null, rejectedBy: rule ?? undefined };
  return { verdict: decision === 'approve' ? 'approved' : 'passed', blocks, approvedBy: rule };
}
