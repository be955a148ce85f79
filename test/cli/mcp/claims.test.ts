import { resolve } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { beforeAll, expect, test, vi } from 'vitest';
import { useRefundLedger } from '../../api/sdk/fixtures.js';
import { createTempDirectory } from '../../support/cli.js';
import { openHttpProxy } from '../../support/http-proxy.js';

const { ledger, keys, createLead, readRow } = useRefundLedger();
const client = new Client({ name: 'test', version: '1' });
let proxy;

beforeAll(async () => {
  proxy = await openHttpProxy(ledger);
  const env = { GATEBOOK_URL: proxy.url, GATEBOOK_KEY: keys.agent, GATEBOOK_DATA_DIR: createTempDirectory() };
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [resolve('dist/bin/cli/gatebook.cjs'), 'mcp'], env }),
  );
  return () => client.close().finally(() => proxy[Symbol.dispose]());
});

async function callTool(name, toolArguments, options?) {
  const { isError, content } = await client.callTool({ name, arguments: toolArguments }, options);
  return { isError, ...JSON.parse(content[0].text) };
}

const proposeRefund = (id, amount) =>
  callTool('propose_action', { id, account: 'nimbus', action: 'refund', arguments: { amount }, summary: 'Refund' });
const reportOutcome = (proposal, fields) =>
  callTool('report_outcome', { proposal, arguments: { amount: 50 }, ...fields });
const waitForStatus = (id, status) => vi.waitUntil(async () => (await readRow(id)).status === status, 20_000);

test('the instructions and an approved result both direct the model to claim_action', async () => {
  expect(client.getInstructions()).toContain('claim_action');
  expect(await proposeRefund('directed', 50)).toMatchObject({
    code: 'claimable',
    next: expect.stringContaining('claim_action'),
  });
});

test('a claim waits for the approval, returns the edit and is granted once, and a replay gets the result', async () => {
  await callTool('lookup_account', { term: 'Nimbus Corp' });
  await proposeRefund('edited', 500);
  expect(await callTool('claim_action', { proposal: 'edited' })).toMatchObject({
    isError: true,
    claimed: false,
    code: 'pending',
  });
  const pendingClaim = callTool('claim_action', { proposal: 'edited', waitSeconds: 50 });
  await createLead().decide('edited', 'approve', { arguments: { amount: 50 } });
  const { claim, ...details } = await pendingClaim;
  expect(details).toMatchObject({
    claimed: true,
    account: 'nimbus',
    arguments: { amount: 50 },
    idempotencyKey: 'edited',
  });

  const secondClaim = await callTool('claim_action', { proposal: 'edited' });
  expect(secondClaim).toMatchObject({ isError: true, claimed: false, code: 'executing' });
  expect(JSON.stringify(secondClaim)).not.toContain(claim);
  expect(await reportOutcome('edited', { outcome: 'failed' })).toMatchObject({
    isError: true,
    code: 'already-claimed',
  });

  await reportOutcome('edited', { claim, outcome: 'executed', detail: 'Receipt 7' });
  expect(await proposeRefund('edited', 500)).toMatchObject({ code: 'executed', result: 'Receipt 7', gaps: [] });
  expect(await proposeRefund('edited', 600)).toMatchObject({ isError: true, code: 'proposal-exists' });
  expect((await readRow('edited')).proposed.lookupTerm).toBe('Nimbus Corp');
});

test('an uncertain outcome prevents another claim', async () => {
  await proposeRefund('uncertain', 50);
  const { claim } = await callTool('claim_action', { proposal: 'uncertain' });
  expect((await reportOutcome('uncertain', { claim, outcome: 'failed', uncertain: true })).status).toBe(
    'outcome_unknown',
  );
  expect(await callTool('claim_action', { proposal: 'uncertain' })).toMatchObject({
    claimed: false,
    code: 'outcome_unknown',
  });
});

test('every result gives the reasons for a denial', async () => {
  const block = 'Blocked by the rule limit: At most 1000 can be refunded.';
  expect(await proposeRefund('denied', 5000)).toMatchObject({
    code: 'blocked',
    reasons: expect.arrayContaining([block]),
  });
  await createLead().decide('denied', 'reject', 'Offer a credit');
  for (const name of ['check_decision', 'claim_action'])
    expect(await callTool(name, { proposal: 'denied' })).toMatchObject({
      code: 'rejected',
      reasons: [block, 'Rejected by lead: Offer a credit.'],
    });
});

test('a claim is released if the client cancels the call before the response', async () => {
  await proposeRefund('cancelled', 50);
  proxy.getFault = (request) => request.endsWith('/claim') && 'hold-response';
  const controller = new AbortController();
  const call = callTool('claim_action', { proposal: 'cancelled' }, { signal: controller.signal }).catch(
    () => undefined,
  );
  await waitForStatus('cancelled', 'executing');
  controller.abort();
  await call;
  await waitForStatus('cancelled', 'failed');
  proxy.getFault = () => undefined;
});

test('an outcome that is reported during an outage is delivered afterwards', async () => {
  await proposeRefund('spooled', 50);
  const { claim } = await callTool('claim_action', { proposal: 'spooled' });
  proxy.getFault = () => 'drop-request';
  expect(await reportOutcome('spooled', { claim, outcome: 'executed' })).toMatchObject({ spooled: true });
  proxy.getFault = () => undefined;
  await waitForStatus('spooled', 'executed');
});

test("a secret in an outcome's detail is masked", async () => {
  await proposeRefund('masked', 50);
  const { claim } = await callTool('claim_action', { proposal: 'masked' });
  await reportOutcome('masked', { claim, outcome: 'executed', detail: 'Paid with api_key=hunter22' });
  expect((await readRow('masked')).executed.result).toBe('Paid with api_key=[masked]');
});
