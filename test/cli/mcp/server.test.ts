import { resolve } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { createRefundCrm } from '../../support/crm.js';
import { createReviewEvent } from '../../support/events.js';
import { TestLedger } from '../../support/ledger.js';

const REFUND_PROPOSAL = { action: 'issue_refund', arguments: { amount: 120000 }, summary: 'Refund' };

const ledger = new TestLedger();
const client = new Client({ name: 'test', version: '1' });
let crm;

beforeAll(async () => {
  crm = await createRefundCrm();
  await ledger.open(crm.env);
  const agent = await ledger.createClient('agent', 'writer');
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [resolve('dist/bin/cli/gatebook.cjs'), 'mcp'],
      env: { GATEBOOK_URL: ledger.url, GATEBOOK_KEY: agent.key },
    }),
  );
});

afterAll(async () => {
  await client.close();
  await ledger.stop();
});

async function callTool(name, toolArguments = {}) {
  const { isError, content } = await client.callTool({ name, arguments: toolArguments });
  return { isError, ...JSON.parse(content[0].text) };
}

test('the server has no tool that decides a proposal', async () => {
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual([
    'lookup_account',
    'propose_action',
    'check_decision',
    'claim_action',
    'report_outcome',
    'read_lessons',
  ]);
});

test('the server does not fall back to the admin key', async () => {
  expect((await ledger.runCli(['mcp'])).stderr).toContain("the agent's own key");
});

test('read_lessons returns each rule with its corrections applied', async () => {
  const [, ruleSeq] = await ledger.append(
    { type: 'error.logged', data: { error: 'E', scene: 's', title: 'Guessed an id' } },
    { type: 'rule.injected', data: { error: 'E', rule: 'Look it up' } },
  );
  expect((await callTool('read_lessons')).lessons).toEqual([{ title: 'Guessed an id', rule: 'Look it up' }]);
  await ledger.append({
    type: 'event.corrected',
    data: { seq: ruleSeq, reason: 'Too vague', data: { rule: 'Use the lookup' } },
  });
  expect((await callTool('read_lessons')).lessons[0].rule).toBe('Use the lookup');
});

test('lookup_account returns an error with the candidates for an ambiguous term', async () => {
  expect(await callTool('lookup_account', { term: 'Labs' })).toMatchObject({
    isError: true,
    code: 'ambiguous',
    candidates: expect.any(Array),
  });
});

test('propose_action returns an error for an unknown account', async () => {
  expect(await callTool('propose_action', { ...REFUND_PROPOSAL, account: 'made-up' })).toMatchObject({
    isError: true,
    code: 'unknown-account',
  });
});

test('an agent may execute only a proposal that is unblocked, approved and reviewed, and the CRM gets a note', async () => {
  const { id: account } = await callTool('lookup_account', { term: 'Nimbus' });
  const refund = await callTool('propose_action', { ...REFUND_PROPOSAL, account });
  expect(refund.mayExecute).toBe(false);
  expect(refund.blocks.map(({ gate }) => gate)).toEqual(['consumption', 'certificates', 'outage-remedy']);

  const extensionArguments = { days: 30 };
  const { proposal, ...extension } = await callTool('propose_action', {
    account,
    action: 'extend_access',
    arguments: extensionArguments,
    summary: 'Extend',
    supersedes: refund.proposal,
  });
  expect(extension).toMatchObject({ status: 'pending', mayExecute: false, blocks: [] });
  const decision = callTool('check_decision', { proposal, waitSeconds: 30 });
  await ledger.runCli(['approve', proposal]);
  expect(await decision).toMatchObject({ status: 'approved', mayExecute: false, missingChecks: ['review'] });
  await ledger.append(createReviewEvent(proposal));
  expect((await callTool('check_decision', { proposal })).mayExecute).toBe(true);
  expect(
    await callTool('report_outcome', { proposal, outcome: 'executed', arguments: extensionArguments }),
  ).toMatchObject({ status: 'executed', mayExecute: false, gaps: [] });

  await vi.waitFor(
    async () =>
      expect(await crm.readNotes()).toEqual({
        57: 'RESOLUTION EXECUTED. Reviewer score 5/5. Human decision: Approve.',
      }),
    20_000,
  );
  expect(await ledger.listAll('/v1/audit')).toMatchObject([
    { status: 'superseded', proposed: { by: 'agent' } },
    { status: 'executed', proposed: { by: 'agent' } },
  ]);
});
