import { expect, test } from 'vitest';
import { createAccountEvent, createCustomEvent } from '../../support/events.js';
import { createStreamEnv, REAL_STORE_URL, restartOnEmptyDatabase, startMockStore } from '../../support/eventstore.js';
import { startLedger } from '../../support/ledger.js';

test.skipIf(REAL_STORE_URL)('a redacted stream event is valid only if a confirmed erasure lists it', async () => {
  const store = await startMockStore();
  const ledger = await startLedger(await createStreamEnv(store.url));
  const stream = ledger.env.GATEBOOK_EVENTSTORE_STREAM;
  const [erasedSeq, retainedSeq] = await ledger.append(createAccountEvent('erased'), createCustomEvent());

  // The caller must confirm that EventStoreDB retains the data, and is told which revisions to redact.
  const unconfirmedResponse = await ledger.post('/v1/erasures', { account: 'erased', reason: 'r', retainedIn: [] });
  expect(unconfirmedResponse.body).toMatchObject({ status: 409, code: 'retained-in-store' });
  const { stdout } = await ledger.runCli([
    'erase',
    '--yes',
    '--account',
    'erased',
    '--reason',
    'r',
    '--retained-in',
    'eventstore',
  ]);
  expect(stdout).toContain(`${erasedSeq}@${stream}`);
  expect(stdout).toMatch(/licence key and EnableUnixSocket, and must be run on every node/);

  store.redactEvent(stream, erasedSeq);
  await restartOnEmptyDatabase(ledger);
  expect((await ledger.runCli(['verify'])).code).toBe(0);

  store.redactEvent(stream, retainedSeq);
  expect((await ledger.runCli(['verify', '--json'])).json).toMatchObject({ ok: false, firstBadSeq: retainedSeq });
  await expect(restartOnEmptyDatabase(ledger)).rejects.toThrow(/no erasure lists it/);
});

test.skipIf(REAL_STORE_URL)('a move to a new stream omits the erased content and keeps the root', async () => {
  const store = await startMockStore();
  const ledger = await startLedger(await createStreamEnv(store.url));
  const readContent = () =>
    store
      .getEvents(ledger.env.GATEBOOK_EVENTSTORE_STREAM)
      .map(({ data, metadata }) => Buffer.concat([data, metadata]).toString())
      .join();
  await ledger.append(createAccountEvent('erased', { name: 'A private name' }));
  await ledger.post('/v1/erasures', { account: 'erased', reason: 'Requested' });
  const checkpoint = await ledger.read('/v1/checkpoint');
  expect(readContent()).toContain('A private name');

  await ledger.stop();
  ledger.env.GATEBOOK_EVENTSTORE_STREAM = 'replacement';
  expect((await ledger.runCli(['move-to-eventstore'])).code).toBe(0);
  expect(readContent()).not.toContain('A private name');
  await restartOnEmptyDatabase(ledger);
  expect(await ledger.read('/v1/checkpoint')).toEqual(checkpoint);
});
