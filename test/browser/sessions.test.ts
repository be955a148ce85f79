import { expect, test } from 'vitest';
import { getButton, openTab, waitForText } from '../support/browser.js';
import { triggerPoll, useApprovalFixture, waitForCard } from './approval-fixture.js';
import { UNSAFE_ID } from './markup-fixture.js';

const { ledger, clients, createProposal, openPhone, openProposal, readRow } = useApprovalFixture();

async function submitKey(page, { key }) {
  await page.getByLabel('API key').fill(key);
  await page.keyboard.press('Enter');
}

test('a link to a proposal survives signing in, also after a wrong key', async () => {
  await createProposal({ id: UNSAFE_ID });
  const page = await openPhone({ url: ledger.url }, `/proposals/${encodeURIComponent(UNSAFE_ID)}`);
  await submitKey(page, { key: 'wrong' });
  await page.getByRole('alert').waitFor();
  await submitKey(page, await ledger.createClient('प्रिया +&=%', 'approver'));
  await getButton(await waitForCard(page, UNSAFE_ID), 'Approve').click();
  await waitForText(page, 'Approved by प्रिया +&=%');
});

test("a tab notices another tab's sign-out and sign-in, and keeps a draft from the new holder", async () => {
  const page = await openProposal(await createProposal());
  await page.getByLabel('Comment').fill('Checked the invoice');
  const otherTab = await openTab(page, '/audit');
  await getButton(otherTab, 'Menu').click();
  await getButton(otherTab, 'Sign out').click();
  await waitForText(page, 'This tab is no longer signed in as lead. Sign in again');
  await otherTab.waitForURL('/');
  await submitKey(otherTab, clients.asha);
  await waitForText(page, 'Another tab has signed in as asha.');
  await getButton(page, 'Continue as asha').click();
  await waitForText(page, 'You decide as asha.');
  expect(await page.getByLabel('Comment').inputValue()).toBe('');
});

test('the service refuses a decision under a session that changed unnoticed, and the draft survives', async () => {
  const id = await createProposal();
  const page = await openProposal(id);
  await page.getByLabel('Comment').fill('Checked the invoice');
  const { promise: responsePromise, resolve } = Promise.withResolvers();
  // The intercepted request has the old cookie, so it is sent again with the cookie of the new session.
  await page.route('**/decision', async (route) => {
    const headers = { 'x-gatebook-console': '1' };
    await page.request.post('/v1/session', { data: { key: clients.asha.key }, headers });
    const request = route.request();
    const consoleHeader = { 'x-gatebook-console': await request.headerValue('x-gatebook-console') };
    const response = await page.request.post(request.url(), { data: request.postDataJSON(), headers: consoleHeader });
    resolve(await response.json());
    await route.fulfill({ response });
  });
  await getButton(page, 'Approve').click();
  expect(await responsePromise).toMatchObject({ status: 409, code: 'session-changed' });
  await waitForText(page, 'Another tab has signed in as asha.');
  expect((await readRow(id)).decisions).toEqual([]);
  await submitKey(page, clients.lead);
  expect(await page.getByLabel('Comment').inputValue()).toBe('Checked the invoice');
});

test('an open page signs the approver out when the key is revoked', async () => {
  const id = await createProposal();
  const page = await openPhone(await ledger.createClient('deputy', 'approver'), `/proposals/${id}`);
  await waitForCard(page, id);
  await ledger.delete('/v1/keys/deputy');
  await triggerPoll(page);
  await page.getByLabel('API key').waitFor();
});
