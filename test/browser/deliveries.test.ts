import { expect, test } from 'vitest';
import { openWebhookReceiver, pollValue, startWebhookLedger } from '../api/deliveries/fixtures.js';
import { getButton, useSharedBrowser, waitForText } from '../support/browser.js';

const { openPage } = useSharedBrowser();

test('an admin finds dead letters from the Overview, and resends or discards them, also after a lost reply', async () => {
  using receiver = await openWebhookReceiver();
  const { api, execute, listDeadLetters } = await startWebhookLedger(receiver.toTarget(['note']));
  const listDeliveredSeqs = () => receiver.requests.filter(({ status }) => status === 204).map(({ data }) => data.seq);
  receiver.status = 410;
  const [oldSeq, newSeq, otherSeq] = await execute('a', 'a', 'b');
  await pollValue(listDeadLetters).toHaveLength(3);
  receiver.status = 204;

  const auditorPage = await openPage(await api.createClient('auditor', 'auditor'), '/deliveries');
  await waitForText(auditorPage, 'The webhook answered HTTP 410.');
  expect(await auditorPage.getByRole('button', { name: /Resend|Discard/ }).count()).toBe(0);

  const page = await openPage(api, '/');
  await page.getByRole('link', { name: '3 Dead letters to resend' }).click();
  const dropReply = (route) => route.fetch().then(() => route.abort());
  await page.route('**/dead-letters/resend', dropReply, { times: 1 });
  await getButton(page, `Resend the note message of event ${newSeq} to hook`).click();
  await waitForText(page, 'may or may not have been recorded');
  await waitForText(page, 'Superseded by a newer note');

  await getButton(page, 'Resend all').click();
  await waitForText(page, 'Queued 1 dead letter for delivery. Skipped 1 note');
  await pollValue(listDeliveredSeqs).toEqual([newSeq, otherSeq]);
  await getButton(page, `Discard the note message of event ${oldSeq} to hook`).click();
  await waitForText(page, 'There are no dead letters.');
});
