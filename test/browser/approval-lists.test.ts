import { afterEach, describe, expect, test } from 'vitest';
import { getButton, waitForText } from '../support/browser.js';
import {
  createAccountEvent,
  createExecutionEvent,
  createFailureEvent,
  createWithdrawEvent,
} from '../support/events.js';
import { clickWhenTextAppears, getCard, triggerPoll, useApprovalFixture, waitForCard } from './approval-fixture.js';
import { MARKUP, UNSAFE_ID } from './markup-fixture.js';

const { ledger, clients, createProposal, openPhone, readRow, sendDecision, claimProposal } = useApprovalFixture();

afterEach(async () => {
  for (const { proposal } of await ledger.listAll('/v1/approvals')) await ledger.append(createWithdrawEvent(proposal));
});

describe('the list of approvals', () => {
  test('a comment survives new proposals and a visit to another page', async () => {
    await ledger.append(createAccountEvent(UNSAFE_ID, { name: MARKUP, facts: { frozen: false } }));
    await createProposal({ id: UNSAFE_ID, account: UNSAFE_ID });
    const page = await openPhone(clients.lead, '/');
    await page.getByRole('link', { name: /Waiting for approval/ }).click();
    await getCard(page, UNSAFE_ID).getByLabel('Comment').fill(MARKUP);
    const laterId = await createProposal();
    await triggerPoll(page);
    await getCard(page, laterId).waitFor();
    await getCard(page, UNSAFE_ID).getByRole('link', { name: MARKUP }).click();
    await page.goBack();
    await getButton(await waitForCard(page, UNSAFE_ID), 'Approve').click();
    await waitForText(page, 'Your decision is recorded.');
    expect((await readRow(UNSAFE_ID)).released).toMatchObject({ by: 'lead', decision: 'approve', comment: MARKUP });
  });

  test('a double click records one decision, and a click right after it does not decide the next card', async () => {
    const [id, nextId] = [await createProposal(), await createProposal()];
    const page = await openPhone(clients.lead, '/approvals');
    const nextCard = await waitForCard(page, nextId);
    await clickWhenTextAppears(getButton(nextCard, 'Approve'), 'Your decision is recorded.');
    await getButton(getCard(page, id), 'Approve').dblclick();
    await waitForText(page, 'Your decision is recorded.');
    await getButton(nextCard, 'Reject').click();
    await waitForText(nextCard, 'Rejected by lead');
    const rows = [await readRow(id), await readRow(nextId)];
    expect(rows.map(({ decisions }) => decisions.map(({ decision }) => decision))).toEqual([['approve'], ['reject']]);
    expect(await page.getByRole('alert').count()).toBe(0);
  });

  test('a card that has just moved ignores a click', async () => {
    const [id, nextId] = [await createProposal(), await createProposal()];
    const page = await openPhone(clients.lead, '/approvals');
    const nextCard = await waitForCard(page, nextId);
    await getButton(getCard(page, id), 'Approve').click({ trial: true });
    await clickWhenTextAppears(getButton(nextCard, 'Approve'), 'Rejected by asha');
    await sendDecision(id, 'asha', 'reject');
    await triggerPoll(page);
    await waitForText(getCard(page, id), 'This proposal is no longer waiting for a decision.');
    await getButton(nextCard, 'Escalate').click();
    await waitForText(nextCard, 'Escalated by lead');
    expect((await readRow(nextId)).decisions).toHaveLength(1);
  });

  test('a decided card follows its row until it is hidden', async () => {
    const id = await createProposal();
    const page = await openPhone(clients.lead, '/approvals');
    await getButton(await waitForCard(page, id), 'Approve').click();
    await getButton(page, 'Hide 1 finished card').waitFor();
    await claimProposal(id);
    await clients.agent.append(createExecutionEvent(id));
    await triggerPoll(page);
    await waitForText(page, 'Carried out, as reported by agent');
    await getButton(page, 'Hide 1 finished card').click();
    await waitForText(page, 'Nothing is waiting for a decision.');
  });
});

test.each([
  ['It was carried out.', { status: 'executed', mayExecute: false, gaps: [] }],
  ['It did not happen.', { status: 'failed', mayExecute: true, gaps: [] }],
])('an approver resolves an unknown outcome with "%s"', async (label, expectedRow) => {
  const id = await createProposal();
  await sendDecision(id, 'asha', 'approve');
  await claimProposal(id);
  await clients.agent.append(createFailureEvent(id, { uncertain: true, reason: 'The request timed out' }));
  const page = await openPhone(clients.lead, '/');
  await page.getByRole('link', { name: '1 Unknown outcomes' }).click();
  await waitForText(await waitForCard(page, id), 'May have been carried out, as reported by agent');
  await getButton(page, 'Report the outcome').click();
  await waitForText(page, 'Select what happened.');
  await page.getByLabel(label).check();
  await page.getByLabel('How you found out').fill('The bank statement');
  await getButton(page, 'Report the outcome').click();
  await waitForText(page, 'Your report is recorded.');
  expect(await readRow(id)).toMatchObject({ ...expectedRow, executed: { by: 'lead', reason: 'The bank statement' } });
});

test('an approver pauses all actions, and only an admin can resume them', async () => {
  await createProposal();
  const page = await openPhone(clients.lead, '/approvals');
  await getButton(page, 'Pause all actions…').click();
  await page.getByLabel('Reason').fill('The agent is looping');
  await getButton(page, 'Pause all actions').click();
  await waitForText(page.getByRole('group', { name: 'Limitations' }), 'All actions are paused');
  expect(await ledger.read('/v1/pause')).toMatchObject({ paused: true, by: 'lead', reason: 'The agent is looping' });
  expect(await getButton(page, 'Resume all actions…').count()).toBe(0);

  const adminPage = await openPhone(ledger, '/audit');
  await waitForText(adminPage, /Paused by lead on .*: The agent is looping/);
  await getButton(adminPage, 'Resume all actions…').click();
  await getButton(adminPage, 'Resume all actions').click();
  await adminPage.getByRole('region', { name: 'Pause' }).waitFor({ state: 'hidden' });
  await triggerPoll(page);
  await getButton(page, 'Pause all actions…').waitFor();
  expect(await ledger.read('/v1/pause')).toMatchObject({ paused: false, by: 'admin' });
});
