import { afterAll, beforeAll, expect, test } from 'vitest';
import { HOUR_MS } from '../../support/approval-model/fixtures.js';
import { TestService } from '../../support/approval-model/test-service.js';
import { createAccountEvent, createExecutionEvent, createFailureEvent, generateId } from '../../support/events.js';
import { createDatabase } from '../../support/ledger.js';

const service = new TestService();
beforeAll(async () => service.start({ packageDirectory: process.cwd(), databaseUrl: await createDatabase() }));
afterAll(() => service[Symbol.asyncDispose]());

const appendEvent = (key, event) => service.post(key, '/v1/events', event);
const readRow = (proposal) => service.read(`/v1/proposals/${proposal}`);
const sendClaim = (proposal, id) =>
  service.send({ key: 'agent', path: `/v1/proposals/${proposal}/claim`, body: { id } });

/** Makes a proposal that a rule approves, and claims it as the agent with the id `first`. It times out in an hour. */
async function createClaimedProposal() {
  const account = generateId('account');
  await appendEvent('admin', createAccountEvent(account, { facts: { frozen: false } }));
  const request = { action: 'refund', account, arguments: { amount: 10 }, claim: 'first' };
  return (await service.post('agent', '/v1/proposals', request)).proposal;
}

test('a claim that a writer has reported as failed does not cover a later execution', async () => {
  const proposal = await createClaimedProposal();
  await appendEvent('agent', createFailureEvent(proposal, { ofClaim: 'first' }));
  await service.post('bob', `/v1/proposals/${proposal}/decision`, { decision: 'reject' });
  await appendEvent('agent', createExecutionEvent(proposal, { ofClaim: 'first' }));
  expect((await readRow(proposal)).gaps).toEqual(['executed_after_rejection']);
});

test('a claim that an approver has reported as failed still covers the late report of its worker', async () => {
  const proposal = await createClaimedProposal();
  await service.stepClock(2 * HOUR_MS);
  await service.post('bob', `/v1/proposals/${proposal}/outcome`, { outcome: 'failed' });
  await appendEvent('agent', createExecutionEvent(proposal, { ofClaim: 'first' }));
  expect((await readRow(proposal)).gaps).toEqual([]);
});

test('a claim does not cover arguments that were edited after it', async () => {
  const proposal = await createClaimedProposal();
  await appendEvent('supervisor', createFailureEvent(proposal, { ofClaim: 'first' }));
  const edit = { arguments: { amount: 600 } };
  await appendEvent('chat', { type: 'decision.made', data: { proposal, decision: 'approve', by: 'bob', ...edit } });
  await appendEvent('agent', createExecutionEvent(proposal, { ofClaim: 'first', ...edit }));
  expect((await readRow(proposal)).gaps).toEqual(['executed_without_approval']);
});

test('the id of a failed claim cannot be used again', async () => {
  const proposal = await createClaimedProposal();
  await appendEvent('agent', createFailureEvent(proposal, { ofClaim: 'first' }));
  expect(await sendClaim(proposal, 'first')).toMatchObject({ status: 409, body: { code: 'already-claimed' } });
  const { account } = await readRow(proposal);
  const request = { id: proposal, action: 'refund', account: account.id, arguments: { amount: 10 }, claim: 'first' };
  expect(await service.post('agent', '/v1/proposals', request)).toMatchObject({ status: 'failed', mayExecute: true });
  expect((await sendClaim(proposal, 'second')).status).toBe(201);
});

test('a claim cannot be repeated from the moment of its timeout', async () => {
  const proposal = await createClaimedProposal();
  await service.stepClock(HOUR_MS);
  expect(await sendClaim(proposal, 'first')).toMatchObject({ status: 409, body: { code: 'already-claimed' } });
});

test('another writer can report the failure of a claim from the moment of its timeout', async () => {
  const proposal = await createClaimedProposal();
  await service.stepClock(HOUR_MS);
  await appendEvent('compliance', createFailureEvent(proposal, { ofClaim: 'first' }));
  expect(await readRow(proposal)).toMatchObject({ status: 'failed', mayExecute: true });
});
