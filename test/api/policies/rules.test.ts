import { writeFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { writeTempFile } from '../../support/cli.js';
import {
  createAccountEvent,
  createApproveEvent,
  createExecutionEvent,
  createPassEvent,
  createProposalEvent,
  generateId,
} from '../../support/events.js';
import { startLedger, useSharedLedger } from '../../support/ledger.js';
import { createRefundProposal, formatPolicy } from './fixtures.js';

const ledger = useSharedLedger(() => ({ GATEBOOK_CONFIG: writeTempFile('gatebook.yaml', formatPolicy(100)) }));
const createAgent = () => ledger.createClient(generateId('agent'), 'writer');

beforeAll(() => ledger.append(createAccountEvent('a', { facts: { used: '9' } }), createAccountEvent('no-facts')));

test('rules are evaluated in the commit of the proposal, and the receipt has their outcome, also on a retry', async () => {
  const agent = await createAgent();
  const events = [
    createRefundProposal('ok', 50),
    createRefundProposal('large', 500),
    createRefundProposal('small', 5),
    createRefundProposal('unknown', 5, 'no-facts'),
    createProposalEvent('free', 'a', { action: 'other' }, { id: 'free' }),
  ];
  const { receipts } = (await agent.post('/v1/events', events)).body;
  expect(receipts.map((receipt) => receipt.policy)).toEqual([
    { verdict: 'passed', blocks: [], approvedBy: null },
    { verdict: 'blocked', blocks: [{ gate: 'limit', reason: 'Over the limit', isError: false }], approvedBy: null },
    { verdict: 'approved', blocks: [], approvedBy: 'small' },
    {
      verdict: 'blocked',
      blocks: [{ gate: 'used', reason: expect.stringContaining('facts.used is missing'), isError: true }],
      approvedBy: null,
    },
    undefined,
  ]);
  expect(
    await ledger.sql('select seq from events where seq >= $1 and seal is not null', [receipts[0].seq]),
  ).toHaveLength(1);
  expect((await agent.post('/v1/events', events)).body.receipts).toEqual(
    receipts.map((receipt) => ({ ...receipt, duplicate: true })),
  );
  expect(await ledger.listAll('/v1/gates')).toMatchObject([
    { gate: 'limit', passed: 3, blocked: 1 },
    { gate: 'used', passed: 3, blocked: 1 },
  ]);
});

test('an execution that a rule approved has no gap, and its row and note name the rule', async () => {
  const agent = await createAgent();
  await agent.append(createRefundProposal('automatic', 5));
  await agent.append(createExecutionEvent('automatic'));
  expect(await ledger.read('/v1/proposals/automatic')).toMatchObject({
    released: { by: 'rule:small', rule: 'small' },
    gaps: [],
    note: 'RESOLUTION EXECUTED. No reviewer score. Approved by the rule small.',
  });
});

test("an agent's gate.passed does not clear the block of a rule", async () => {
  const agent = await createAgent();
  await agent.append(createRefundProposal('p', 500), createPassEvent('p', { gate: 'limit', policySeq: 2 }));
  await ledger.append(createApproveEvent('p'), createExecutionEvent('p'));
  expect((await ledger.read('/v1/proposals/p')).gaps).toEqual(['executed_despite_block']);
});

test('history=true skips the rules for an admin, but not for an agent', async () => {
  const agent = await createAgent();
  const getHistoryVerdict = async (client, id) =>
    (await client.post('/v1/events?history=true', createRefundProposal(id, 500))).body.receipts[0].policy?.verdict;
  expect(await getHistoryVerdict(agent, 'q')).toBe('blocked');
  expect(await getHistoryVerdict(ledger, 'r')).toBeUndefined();
});

test('each policy version is recorded once, and a row refers to the version that applied', async () => {
  await ledger.append(createRefundProposal('before', 500));
  await ledger.restart();
  writeFileSync(ledger.env.GATEBOOK_CONFIG, formatPolicy(1000));
  await ledger.restart();
  await ledger.append(createRefundProposal('after', 500));
  const policySeqs = (await ledger.listAll('/v1/events?type=policy.recorded')).map(({ seq }) => seq);
  expect(policySeqs).toHaveLength(2);
  expect(await ledger.read('/v1/proposals/before')).toMatchObject({
    proposed: { policySeq: policySeqs[0] },
    checked: { gates: [{ verdict: 'blocked' }, { verdict: 'passed' }] },
  });
  expect(await ledger.read('/v1/proposals/after')).toMatchObject({
    proposed: { policySeq: policySeqs[1] },
    checked: { gates: [{ verdict: 'passed' }, { verdict: 'passed' }] },
  });
});

test('startup fails with the line number of an invalid policy', async () => {
  const config = 'policies:\n  refund:\n    rules:\n      - name: a\n        check: fact.x > 1\n';
  await expect(startLedger({ GATEBOOK_CONFIG: writeTempFile('gatebook.yaml', config) })).rejects.toThrow(
    /:5: Unknown variable: fact/,
  );
});
