import { getVerdict, isVerdict, type VerdictRecord } from '../gates/verdicts.js';
import { getCheckKey, isCheck, isObjection, type CheckRecord } from '../proposals/checks.js';
import { isProposer, type ProposalState } from '../proposals/proposal-state.js';
import { getAttribution, type LedgerRecord, type RecordOf } from '../record/record.js';
import type { CheckResults, GateVerdict, ObjectionDetails } from './audit-row.js';

/** Summarizes the checks among `records`, so that no principal's objection is hidden behind another's result. */
export function buildCheckResults(state: ProposalState, records: readonly LedgerRecord[]): CheckResults | null {
  const lastChecks = [...indexLastChecks(state, records).values()];
  const verdicts = lastChecks.filter(isVerdict);
  const gates = verdicts.map(toGateVerdict);
  const reviews = lastChecks.filter((record) => record.type === 'proposal.reviewed').sort((a, b) => b.seq - a.seq);
  const review = reviews.find(isObjection) ?? reviews.find(({ authid }) => !isProposer(state, authid)) ?? reviews[0];
  if (review) {
    const { score, outOf } = review.outline;
    const reportedReviewer = review.data?.reviewer ?? null;
    return { score, outOf, violations: getViolations(review), reportedReviewer, gates, ...getAttribution(review) };
  }
  const lastVerdict = records.findLast(isVerdict);
  if (!lastVerdict) return null;
  return { score: null, outOf: null, violations: [], reportedReviewer: null, gates, ...getAttribution(lastVerdict) };
}

export function listObjections(state: ProposalState, records: readonly LedgerRecord[]): ObjectionDetails[] {
  if (state.objections.length === 0) return [];
  const lastChecks = indexLastChecks(state, records);
  const decisions = records.filter((record) => record.type === 'decision.made');
  const deciders = new Map(decisions.map(({ seq, outline }) => [seq, outline.by]));
  return state.objections.flatMap(({ key, kind, overrideSeq = -1 }) => {
    const record = lastChecks.get(key);
    if (!record) return [];
    const details =
      record.type === 'proposal.reviewed'
        ? { gate: null, reason: null, violations: getViolations(record) }
        : { gate: record.outline.gate, reason: record.data?.reason ?? null, violations: null };
    return { kind, ...details, overriddenBy: deciders.get(overrideSeq) ?? null, ...getAttribution(record) };
  });
}

function indexLastChecks(state: ProposalState, records: readonly LedgerRecord[]): Map<string, CheckRecord> {
  return new Map(records.filter(isCheck).map((record) => [getCheckKey(state, record), record]));
}

/** Returns null if the review had violations and they were erased. */
function getViolations({ data, outline }: RecordOf<'proposal.reviewed'>): unknown[] | null {
  return data?.violations ?? (outline.hadViolations ? null : []);
}

function toGateVerdict(record: VerdictRecord): GateVerdict {
  const reason = record.data?.reason ?? null;
  return { gate: record.outline.gate, verdict: getVerdict(record), reason, ...getAttribution(record) };
}
