import type { AuditRow } from '../../domain/audit/audit-row.js';
import type { Problem } from '../../domain/errors.js';
import type { Replies } from '../../domain/replies.js';
import { Refusal } from '../../sdk/errors.js';
import type { Gatebook } from '../../sdk/gatebook.js';
import type { OutcomeReport } from '../../sdk/proposals/outcome-event.js';
import type { ClientFactory } from './temporary-ledger.js';

// The people and companies in these scenarios are fictional. Each actor calls the public API with its own key.

export async function runRefundScenario(
  getClient: ClientFactory,
  auditor: Gatebook,
): Promise<{ rows: AuditRow[]; refusal: Problem }> {
  const crm = await getClient('crm', 'registrar');
  const agent = await getClient('agent', 'writer');
  const reviewer = await getClient('reviewer', 'writer');
  const lead = await getClient('support-lead', 'approver');
  const facts = { value: 120000, seats: 10, consumedPercent: 57, certificates: 3, outageDays: 6 };
  await crm.append({ type: 'account.recorded', account: 'nimbus', data: { name: 'Nimbus Corp', facts } });

  // The agent supplies only the search term. The account id comes from the ledger.
  const refund = { action: 'issue_refund', summary: 'Refund ₹1,20,000 in cash', arguments: { amount: 120000 } };
  await agent.propose({ id: 'p-1', account: 'Nimbus', ...refund });
  const reason = 'No cash refund: 57% is consumed and 3 certificates are issued';
  await reviewer.append({ type: 'gate.blocked', data: { gate: 'refund-policy', proposal: 'p-1', reason } });

  const summary = 'Extend access by 30 days for the 6 days of outage';
  const extension = { action: 'extend_access', summary, arguments: { days: 30 } };
  await agent.propose({ id: 'p-2', account: 'Nimbus', ...extension, supersedes: 'p-1' });
  await reviewer.append([
    { type: 'gate.passed', data: { gate: 'refund-policy', proposal: 'p-2' } },
    { type: 'proposal.reviewed', data: { proposal: 'p-2', score: 5, outOf: 5, violations: [] } },
  ]);
  await lead.decide('p-2', 'approve', { option: 'Approve' });
  await claimAndReport(agent, 'p-2');

  const unknownAccountId = '7c9e6679-7425-40de-944b-e07fc1f90ae7';
  const refusal = await expectRejection(
    agent.append({ type: 'proposal.made', account: unknownAccountId, data: { proposal: 'p-3', ...refund } }),
  );
  return { rows: (await auditor.get<Replies['AuditPage']>('/v1/accounts/nimbus/audit')).items, refusal };
}

/** Claims `proposal` and reports an outcome. Unlike `execute`, it sends no `time`, so a simulated clock applies. */
export async function claimAndReport(
  agent: Gatebook,
  proposal: string,
  { outcome = 'executed', ...details }: Partial<OutcomeReport> = {},
): Promise<void> {
  const { claim, row } = await agent.claim(proposal);
  const data = { proposal, ofClaim: claim, arguments: row.arguments, ...details };
  await agent.append({ type: `resolution.${outcome}`, data });
}

export async function runReconciliationScenario(getClient: ClientFactory): Promise<Replies['ReconciliationRun']> {
  const articles = Array.from({ length: 14 }, (_, index) => ({ key: `H${index + 1}` }));
  const queue = articles.filter(({ key }) => key !== 'H5' && key !== 'H6');
  return reconcileArticles(await getClient('nightly', 'writer'), { drafts: articles, queue, series: articles });
}

export async function reconcileArticles(
  client: Gatebook,
  lists: Record<string, unknown[]>,
): Promise<Replies['ReconciliationRun']> {
  for (const [list, items] of Object.entries(lists))
    await client.put(`/v1/reconciliations/articles/lists/${list}`, { items });
  return client.post('/v1/reconciliations/articles/runs');
}

export async function runImmunityScenario(
  getClient: ClientFactory,
  auditor: Gatebook,
): Promise<Replies['TrackedError']> {
  const harness = await getClient('harness', 'writer');
  const error = 'E-001';
  const recordBlock = async (gate: string, task: string, reason: string): Promise<number> =>
    (await harness.append({ type: 'gate.blocked', data: { gate, task, reason } })).seq;

  const incident = await recordBlock('publish-check', 'article:H3', 'The image "img/cover final.png" did not load');
  const entry = {
    title: 'An image path with a space',
    scene: 'The cover of H3 was missing from its preview',
    rootCause: 'Markdown ends a link at its first space',
    fix: 'Write image names with hyphens',
  };
  await harness.append([
    { type: 'error.logged', data: { error, incident, ...entry } },
    { type: 'fix.verified', data: { error, evidence: 'H3 shows img/cover-final.png' } },
    { type: 'rule.injected', data: { error, rule: 'An image path has no spaces', gate: 'image-path' } },
  ]);
  const blocked = await recordBlock('image-path', 'article:H7', 'The path "img/chart 2.png" has a space');
  await harness.append({ type: 'immunity.proven', data: { error, blocked } });
  return auditor.get(`/v1/errors/${error}`);
}

async function expectRejection(request: Promise<unknown>): Promise<Problem> {
  try {
    await request;
  } catch (error) {
    if (error instanceof Refusal) return error.problem;
    throw error;
  }
  throw new Error('Expected the ledger to reject the unknown account id.');
}
