import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { formatRowLines } from '../../src/cli/audit/audit-row-report.js';
import type { ClientFactory } from '../../src/cli/demo/temporary-ledger.js';
import { printLines } from '../../src/cli/support/output.js';
import { getErrorMessage } from '../../src/domain/errors.js';
import type { Replies } from '../../src/domain/replies.js';
import { HOUR_MS } from '../../src/domain/time.js';
import { Gatebook } from '../../src/sdk/gatebook.js';

export async function runScenarios(getClient: ClientFactory, crm: pg.Client): Promise<void> {
  const agent = await getClient('agent', 'writer');
  await runBlockedRefund(getClient, agent, crm);
  await runMonthlyLimit(agent);
  await runLargeRefunds(getClient, agent);
}

/** The facts in the CRM rule out a refund, so the agent proposes an extension instead. */
async function runBlockedRefund(getClient: ClientFactory, agent: Gatebook, crm: pg.Client): Promise<void> {
  const refund = await agent.propose({
    id: 'refund',
    account: 'nimbus',
    action: 'issue_refund',
    arguments: { amount: 120000 },
  });
  printLines([
    `The agent asks for "nimbus", and the CRM answers with deal ${refund.account.id}, ${refund.account.name ?? ''}.`,
    'It proposes a refund of ₹1,20,000, which is blocked:',
    ...refund.objections.map(({ reason }) => `  ${reason ?? ''}`),
    '',
  ]);

  const id = 'extension';
  await agent.propose({
    id,
    account: 'nimbus',
    action: 'extend_access',
    arguments: { days: 30 },
    supersedes: 'refund',
  });
  const reviewer = await getClient('reviewer', 'writer');
  await reviewer.append({ type: 'proposal.reviewed', data: { proposal: id, score: 5, outOf: 5 } });
  await (await getClient('support-lead', 'approver')).decide(id, 'approve');
  await agent.execute(id, () => 'extended');

  let row = await agent.proposal(id);
  for (let attempt = 0; row.deliveries.length === 0 && attempt < 200; attempt++)
    row = await sleep(50).then(() => agent.proposal(id));
  const { rows: deals } = await crm.query<{ id: number; note: string | null }>('select id, note from deals');
  const notes = deals.flatMap((deal) => (deal.note === null ? [] : `  ${deal.id}: ${deal.note}`));
  printLines([...formatRowLines(row), '', `Notes on the ${deals.length} deals:`, ...notes, '']);
}

/** Six calls race for a limit of three. */
async function runMonthlyLimit(agent: Gatebook): Promise<void> {
  let paymentCount = 0;
  const request = { account: 'Ember Labs', action: 'issue_refund', arguments: { amount: 500 } };
  const results = await Promise.allSettled(Array.from({ length: 6 }, () => agent.guard(request, () => ++paymentCount)));
  const denials = results.flatMap((result) => (result.status === 'rejected' ? getErrorMessage(result.reason) : []));
  printLines([
    `Of six parallel refunds of ₹500, ${paymentCount} are paid. The others are told:`,
    ...new Set(denials.map((text) => `  ${text}`)),
    '',
  ]);
}

/** The amount decides who must approve. */
async function runLargeRefunds(getClient: ClientFactory, agent: Gatebook): Promise<void> {
  const admin = await getClient('operator', 'admin');
  const approvers = new Map([['support-lead', await getClient('support-lead', 'approver')]]);
  for (const name of ['controller', 'treasurer']) {
    const { key } = await admin.post<Replies['NewKey']>('/v1/keys', { name, roles: ['approver'], groups: ['finance'] });
    approvers.set(name, new Gatebook({ url: admin.url, key }));
  }
  for (const amount of [60000, 250000]) {
    let row = await agent.propose({ account: 'Garnet Foods', action: 'issue_refund', arguments: { amount } });
    printLines([`A refund of ₹${amount.toLocaleString('en-IN')} is ${row.status}.`]);
    for (const [name, approver] of approvers) {
      if (row.mayExecute) break;
      row = await approver.decide(row.proposal ?? '', 'approve');
      const hourCount = Math.round((Date.parse(row.expiresTime ?? '') - Date.now()) / HOUR_MS);
      printLines([`  ${name} approves. ${row.claimRefusal?.detail ?? `It can be claimed for ${hourCount} hours.`}`]);
    }
  }
}
