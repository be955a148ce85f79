import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { blockLogWrites, waitForQueuedBytes } from '../../support/backpressure.js';
import {
  createAccountEvent,
  createApproveEvent,
  createEscalateEvent,
  createExecutionEvent,
  createFailureEvent,
  createProposalEvent,
  createRejectEvent,
  createWithdrawEvent,
  generateId,
} from '../../support/events.js';
import { useSharedLedger } from '../../support/ledger.js';

const ledger = useSharedLedger();
const getAuditRow = (proposal) => ledger.read(`/v1/proposals/${proposal}`);
let agent, approver;

beforeAll(async () => {
  agent = await ledger.createClient('agent', 'writer');
  approver = await ledger.createClient('support-lead', 'approver');
  await ledger.append(createAccountEvent('nimbus'));
});

describe("a decision with the approver's own key", () => {
  const postDecision = (id, decision) => approver.post(`/v1/proposals/${id}/decision`, { decision });
  test.each([
    ['approve', 'no decision', 201, []],
    ['reject', 'an escalation', 201, [createEscalateEvent]],
    ['reject', 'an approval', 201, [createApproveEvent]],
    ['reject', 'an approval and a failure', 201, [createApproveEvent, createFailureEvent]],
    ['approve', 'an approval', 409, [createApproveEvent]],
    ['escalate', 'an approval', 409, [createApproveEvent]],
    ['approve', 'a rejection', 409, [createRejectEvent]],
    ['approve', 'a withdrawal', 409, [createWithdrawEvent]],
    ['reject', 'an approved execution', 409, [createApproveEvent, createExecutionEvent]],
    ['approve', 'an unapproved execution', 201, [createExecutionEvent]],
    ['approve', 'an unapproved failure', 201, [createFailureEvent]],
  ])('to %s after %s returns %i', async (decision, _, status, eventFactories) => {
    const id = generateId('p');
    await ledger.append(createProposalEvent(id, 'nimbus'), ...eventFactories.map((createEvent) => createEvent(id)));
    await sleep(3);
    const { status: actualStatus, body } = await postDecision(id, decision);
    expect(actualStatus).toBe(status);
    if (status === 201 && body.status !== 'executed') expect(body.released.decision).toBe(decision);
  });

  test('is accepted once if several are sent concurrently', async () => {
    const id = generateId('p');
    await agent.append(createProposalEvent(id, 'nimbus'));
    const unblockWrites = await blockLogWrites(ledger);
    const pendingResponses = [];
    for (const decision of ['approve', 'reject', 'approve', 'reject'])
      await waitForQueuedBytes(ledger, 512 * pendingResponses.push(postDecision(id, decision)));
    await unblockWrites();
    const responses = await Promise.all(pendingResponses);
    expect(responses.filter(({ status }) => status === 201)).toHaveLength(1);
    expect((await getAuditRow(id)).decisions).toHaveLength(1);
  });

  test('cannot name another decider, whereas a relayed decision records who relayed it', async () => {
    const id = generateId('p');
    await agent.append(createProposalEvent(id, 'nimbus'));
    expect((await approver.post(`/v1/proposals/${id}/decision`, { decision: 'approve', by: 'ceo' })).body.field).toBe(
      'by',
    );
    expect((await postDecision('p-none', 'approve')).status).toBe(404);
    await ledger.append(createApproveEvent(id, { by: 'ceo', relayed: false }));
    expect((await getAuditRow(id)).released).toMatchObject({ by: 'ceo', relayedBy: 'admin' });
  });
});
