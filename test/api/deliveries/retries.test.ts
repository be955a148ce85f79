import { Webhook } from 'standardwebhooks';
import { expect, test } from 'vitest';
import { openWebhookReceiver, pollValue, startWebhookLedger } from './fixtures.js';

const createAccountIds = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
const listAccounts = ({ requests }) => requests.map(({ data }) => data.account);

test('a healthy account is served before the retries of 30 failing accounts and the backlog of a busy one', async () => {
  using receiver = await openWebhookReceiver();
  const { clock, execute, listPending } = await startWebhookLedger(receiver.toTarget(['gap']));
  receiver.getResponse = ({ data }) => data.account.startsWith('missing') && { status: 404 };
  await execute(...createAccountIds('missing', 30), 'healthy');
  await pollValue(async () => (await listPending()).map(({ failures }) => failures)).toEqual(Array(30).fill(1));
  expect(listAccounts(receiver)).toContain('healthy');

  const delaysMs = (await listPending()).map(({ retryTime }) => Date.parse(retryTime) - clock.timeMs);
  expect(delaysMs.filter((delayMs) => delayMs < 1000 || delayMs > 1250)).toEqual([]);
  expect(new Set(delaysMs).size).toBeGreaterThan(5);

  receiver.requests = [];
  await execute(...Array(40).fill('busy'), 'healthy');
  clock.timeMs += 2000;
  await pollValue(() => receiver.requests).toHaveLength(71);
  const accounts = listAccounts(receiver);
  expect(accounts.indexOf('healthy')).toBeLessThan(accounts.lastIndexOf('busy'));
  expect(accounts.indexOf('healthy')).toBeLessThan(accounts.indexOf('missing-0'));
});

test('hanging requests delay no other account, and fail after 15 seconds', async () => {
  using receiver = await openWebhookReceiver();
  const { execute, listPending } = await startWebhookLedger(receiver.toTarget(['note']));
  receiver.getResponse = ({ data }) => ({ isHanging: data.account !== 'healthy' });
  await execute(...createAccountIds('hanging', 30), 'healthy', 'healthy');
  await pollValue(listPending).toHaveLength(30);
  expect((await listPending()).map(({ failures }) => failures)).toEqual(Array(30).fill(0));
  await pollValue(async () => (await listPending()).map(({ reason }) => reason)).toEqual(
    Array(30).fill('The webhook did not answer within 15 seconds.'),
  );
  expect(receiver.requests).toHaveLength(32);
});

test('a 429 pauses its webhook until Retry-After, also after a rebuild, and pauses no other webhook', async () => {
  using limited = await openWebhookReceiver();
  using other = await openWebhookReceiver();
  const targets = [limited.toTarget(['note']), { ...other.toTarget(['note']), name: 'other' }];
  const { clock, execute, listPending, runCli } = await startWebhookLedger(...targets);
  limited.getResponse = () => ({ status: 429, headers: { 'retry-after': '120' } });
  await execute('a');
  await pollValue(listPending).toMatchObject([{ target: 'hook', failures: 1 }]);
  limited.getResponse = () => undefined;

  clock.timeMs += 119_000;
  await execute('b', 'c');
  await pollValue(() => other.requests).toHaveLength(3);
  expect((await runCli('projections', 'rebuild', 'outbox')).code).toBe(0);
  await execute('d');
  await pollValue(() => other.requests).toHaveLength(4);
  expect(listAccounts(limited)).toEqual(['a']);

  clock.timeMs += 2000;
  await pollValue(listPending).toEqual([]);
  expect(listAccounts(limited).toSorted()).toEqual(['a', 'a', 'b', 'c', 'd']);
});

test('during a rotation, a message verifies with either secret', async () => {
  using receiver = await openWebhookReceiver();
  const target = receiver.toTarget(['note']);
  const newSecret = `whsec_${Buffer.alloc(32, 9).toString('base64')}`;
  const { execute } = await startWebhookLedger({ ...target, secret: [newSecret, target.secret] });
  await execute('a');
  await pollValue(() => listAccounts(receiver)).toEqual(['a']);
  const { body, headers } = receiver.lastRequest;
  expect(new Webhook(newSecret).verify(body, headers)).toMatchObject({ type: 'note' });
});

test('a month-old delivery is still sent if its failures were recorded without a retry decision', async () => {
  using receiver = await openWebhookReceiver();
  const { clock, execute, appendSystemEvents, listPending } = await startWebhookLedger(receiver.toTarget(['note']));
  receiver.getResponse = () => ({ status: 429, headers: { 'retry-after': '60' } });
  const [cause] = await execute('a');
  await pollValue(listPending).toMatchObject([{ failures: 1 }]);
  await appendSystemEvents(
    'delivery.failed',
    Array(700).fill({ cause, topic: 'note', target: 'hook', reason: 'Down' }),
  );
  expect(await listPending()).toMatchObject([{ failures: 701, reason: 'Down' }]);
  receiver.getResponse = () => undefined;
  clock.timeMs += 30 * 24 * 3_600_000;
  await pollValue(listPending).toEqual([]);
  expect(receiver.requests.map(({ status }) => status)).toEqual([429, 204]);
});
