let lastId = 0;
export const generateId = (prefix) => `${prefix}-${++lastId}`;

export const createAccountEvent = (id, data = {}, envelope = {}) => ({
  type: 'account.recorded',
  account: id,
  data: { name: `Account ${id}`, ...data },
  ...envelope,
});

export const createProposalEvent = (proposal, accountId, data = {}, envelope = {}) => ({
  type: 'proposal.made',
  account: accountId,
  data: { proposal, action: 'refund', ...data },
  ...envelope,
});

/** Returns a factory for events of `type` that refer to an existing proposal. */
const defineEventFactory =
  (type, defaults = {}) =>
  (proposal, data = {}, envelope = {}) => ({ type, data: { proposal, ...defaults, ...data }, ...envelope });

export const createReviewEvent = defineEventFactory('proposal.reviewed', { score: 5, outOf: 5 });
export const createWithdrawEvent = defineEventFactory('proposal.withdrawn');
export const createApproveEvent = defineEventFactory('decision.made', { decision: 'approve', by: 'lead' });
export const createRejectEvent = defineEventFactory('decision.made', { decision: 'reject', by: 'lead' });
export const createEscalateEvent = defineEventFactory('decision.made', { decision: 'escalate', by: 'lead' });
export const createExecutionEvent = defineEventFactory('resolution.executed');
export const createFailureEvent = defineEventFactory('resolution.failed');
export const createPassEvent = defineEventFactory('gate.passed', { gate: 'policy' });
export const createBlockEvent = defineEventFactory('gate.blocked', { gate: 'policy' });
export const createReleaseEvent = defineEventFactory('gate.released', { gate: 'policy' });

export const createCustomEvent = (data = {}, envelope = {}) => ({ type: 'custom.note', data, ...envelope });
export const createCorrectionEvent = (seq, data = {}) => ({
  type: 'event.corrected',
  data: { seq, reason: 'A typo', ...data },
});

export const createJobRunEvents = (run, gate, item, outcome) => [
  { type: 'run.started', run, data: { job: gate } },
  { type: 'run.output', run, data: { stream: 'stdout', text: 'a' } },
  { type: 'gate.blocked', data: { gate, task: item } },
  { type: 'publish.attempted', data: { item, channel: 'blog', outcome } },
  { type: 'snapshot.taken', data: { item, measures: { outcome } } },
  { type: 'run.finished', run, data: { exitCode: 0 } },
];
