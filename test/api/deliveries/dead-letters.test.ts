import { expect, test } from 'vitest';
import { writeTempFile } from '../../support/cli.js';
import { HOUR_MS } from '../../support/clock.js';
import { createAccountEvent } from '../../support/events.js';
import { startLedger } from '../../support/ledger.js';
import { openWebhookReceiver, pollValue, startWebhookLedger } from './fixtures.js';

const RESEND_PATH = '/v1/deliveries/dead-letters/resend';
const listDeliveredSeqs = ({ requests }) => requests.filter(({ status }) => status === 204).map(({ data }) => data.seq);

test('a delivery that fails for three days is a visible dead letter, and parallel resends send it once', async () => {
  using receiver = await openWebhookReceiver();
  const { api, clock, execute, listPending, listDeadLetters, runCli } = await startWebhookLedger(
    receiver.toTarget(['note']),
  );
  receiver.status = 404;
  const [seq] = await execute('a');
  for (let failures = 1; failures < 8; failures++) {
    await pollValue(listPending).toMatchObject([{ failures }]);
    clock.timeMs += 11 * HOUR_MS;
  }
  const reason = 'The webhook answered HTTP 404.';
  const deadLetter = { seq, topic: 'note', target: 'hook', account: 'a', failures: 8, reason, abandoned: 'exhausted' };
  const abandonedTime = new Date(clock.timeMs).toISOString();
  await pollValue(listDeadLetters).toEqual([{ ...deadLetter, abandonedTime, superseded: false }]);
  expect(await listPending()).toEqual([]);
  expect((await api.read('/v1/overview')).needs.deadLetters).toBe(1);
  expect(await api.read('/metrics')).toContain('gatebook_deliveries{target="hook",status="dead"} 1');
  const { code, stdout } = await runCli('deliveries');
  expect(code).toBe(1);
  expect(stdout).toMatch(new RegExp(`${seq} +hook +note +a +8 +exhausted +${reason}`));

  for (const role of ['writer', 'auditor']) {
    const client = await api.createClient(role, role);
    expect((await client.post(RESEND_PATH, { all: true })).status).toBe(403);
  }
  const forgedEvent = { type: 'deliveries.discarded', data: { through: 1000 } };
  expect((await api.post('/v1/events', forgedEvent)).body.code).toBe('reserved-type');
  for (const body of [{}, { all: false }, { seq, all: true }])
    expect((await api.post(RESEND_PATH, body)).status).toBe(400);
  expect((await api.post(RESEND_PATH, { all: true, target: 'typo' })).body.detail).toBe('No target is named "typo".');
  expect((await api.post(RESEND_PATH, { seq, topic: 'gap' })).body).toEqual({ resent: 0, superseded: 0 });

  receiver.status = 204;
  const replies = await Promise.all([1, 2, 3].map(() => api.post(RESEND_PATH, { seq })));
  expect(replies.map(({ body }) => body.resent).filter((count) => count !== 0)).toEqual([1]);
  await pollValue(listPending).toEqual([]);
  expect(listDeliveredSeqs(receiver)).toEqual([seq]);
  expect(new Set(receiver.requests.map(({ id }) => id)).size).toBe(1);
  expect(await api.listAll('/v1/events?type=deliveries.resent')).toMatchObject([{ authid: 'admin' }]);
  expect(await api.read('/metrics')).toContain('gatebook_deliveries{target="hook",status="dead"} 0');
});

test('a resent note never follows a newer note of its account', async () => {
  using receiver = await openWebhookReceiver();
  const { api, execute, listPending, listDeadLetters, runCli } = await startWebhookLedger(receiver.toTarget(['note']));
  const resendDeliveries = async (body) => (await api.post(RESEND_PATH, body)).body;
  receiver.status = 410;
  const [oldDelivered, newDelivered, oldPending, newPending, first, second] = await execute(
    'a',
    'a',
    'b',
    'b',
    'c',
    'c',
  );
  await pollValue(listDeadLetters).toHaveLength(6);

  receiver.status = 204;
  expect((await runCli('deliveries', 'resend', String(newDelivered))).stdout).toBe(
    'Queued 1 dead letter for delivery.\n',
  );
  await pollValue(listPending).toEqual([]);
  expect(await resendDeliveries({ seq: oldDelivered })).toEqual({ resent: 0, superseded: 1 });

  receiver.getResponse = ({ data }) => ({
    isHanging: data.seq === newPending,
    status: data.seq === newPending ? 0 : 204,
  });
  await resendDeliveries({ seq: newPending });
  await pollValue(() => receiver.requests.at(-1).data.seq).toBe(newPending);
  expect(await resendDeliveries({ seq: oldPending })).toEqual({ resent: 0, superseded: 1 });

  expect((await runCli('deliveries', 'resend', '--all', '--json')).json).toEqual({ resent: 2, superseded: 2 });
  await pollValue(listPending).toMatchObject([{ seq: newPending }]);
  expect(listDeliveredSeqs(receiver)).toEqual([newDelivered, first, second]);
  expect(await listDeadLetters()).toMatchObject([
    { seq: oldDelivered, superseded: true },
    { seq: oldPending, superseded: true },
  ]);
  expect((await api.read('/v1/overview')).needs.deadLetters).toBe(0);
  expect((await runCli('deliveries', 'discard', String(oldPending))).stdout).toBe('Discarded 1 dead letter.\n');
  expect(await listDeadLetters()).toMatchObject([{ seq: oldDelivered }]);
});

test('a disabled webhook stays so after a restart and a rebuild, until its URL changes', async () => {
  using goneReceiver = await openWebhookReceiver();
  using newReceiver = await openWebhookReceiver();
  const writeConfig = (receiver) =>
    writeTempFile('gatebook.yaml', JSON.stringify({ webhooks: [receiver.toTarget(['note'])] }));
  const ledger = await startLedger({ GATEBOOK_CONFIG: writeConfig(goneReceiver) });
  const execute = async (account) =>
    (
      await ledger.append(createAccountEvent(account), {
        type: 'resolution.executed',
        account,
        data: { action: 'refund' },
      })
    )[1];
  const listDeadLetters = () => ledger.listAll('/v1/deliveries/dead-letters');
  goneReceiver.status = 410;
  await execute('a');
  await pollValue(listDeadLetters).toMatchObject([{ abandoned: 'gone', reason: 'The webhook answered HTTP 410.' }]);

  const deadLetters = await listDeadLetters();
  await ledger.restart();
  await ledger.runCli(['projections', 'rebuild', 'outbox']);
  expect(await listDeadLetters()).toEqual(deadLetters);
  const unsentSeq = await execute('b');
  await pollValue(listDeadLetters).toHaveLength(2);
  expect(goneReceiver.requests).toHaveLength(1);

  // The receiver may have applied the newer note of `a` although its gateway reports a timeout.
  newReceiver.getResponse = ({ data }) => data.account === 'a' && { status: 504 };
  ledger.env.GATEBOOK_CONFIG = writeConfig(newReceiver);
  await ledger.restart();
  await execute('a');
  await pollValue(listDeadLetters).toMatchObject([{ superseded: true }, { superseded: false }]);
  await ledger.post(RESEND_PATH, { all: true });
  await pollValue(() => listDeliveredSeqs(newReceiver)).toEqual([unsentSeq]);
  expect((await ledger.runCli(['verify'])).code).toBe(0);
});
