import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { createAccountEvent, createCustomEvent } from '../../support/events.js';
import { EventStoreMock } from '../../support/eventstore-mock/index.js';
import { createStreamEnv, REAL_STORE_URL, restartOnEmptyDatabase } from '../../support/eventstore.js';
import { startLedger, TestLedger } from '../../support/ledger.js';
import { appendRandomHistory, readProjectionTables } from '../../support/random-history.js';

test('an empty database is rebuilt from the stream, with its erasures applied', async () => {
  const ledger = await startLedger(await createStreamEnv());
  await appendRandomHistory(ledger, 5, 150);
  await ledger.post('/v1/verifier-keys');
  await ledger.append(
    createAccountEvent('erased', { name: 'A private name' }),
    createCustomEvent({ text: 'a\0b \u2028 😀' }),
  );
  await ledger.post('/v1/erasures', { account: 'erased', reason: 'Asked', retainedIn: ['eventstore'] });
  const readState = async () => ({
    checkpoint: await ledger.read('/v1/checkpoint'),
    exportedLog: await ledger.read('/v1/export'),
    projectionTables: await readProjectionTables(ledger),
  });
  const originalState = await readState();

  await restartOnEmptyDatabase(ledger);
  expect(await readState()).toEqual(originalState);
  expect(originalState.exportedLog).not.toContain('A private name');
  expect((await ledger.runCli(['verify'])).code).toBe(0);
});

test('a running service restores the last record from the stream if PostgreSQL loses it', async () => {
  const ledger = await startLedger(await createStreamEnv());
  const [seq] = await ledger.append(createCustomEvent({ n: 1 }));
  await ledger.tamper(`delete from events where seq = ${seq}`);
  await vi.waitFor(async () => expect((await ledger.read(`/v1/events/${seq}`)).data).toEqual({ n: 1 }), 15_000);
});

describe.skipIf(REAL_STORE_URL)('with read faults injected into the mock', () => {
  const ledger = new TestLedger();
  let store;

  beforeAll(async () => {
    store = await EventStoreMock.start();
    await ledger.open(await createStreamEnv(store.url));
    await ledger.append(...Array(1500).fill(createCustomEvent()));
  });

  afterAll(async () => {
    await ledger.stop();
    await store.stop();
  });

  test.each([
    { fault: 'cut-read', callCount: 3 },
    { fault: 'drop-read', callCount: 3 },
    { fault: 'stall-read', callCount: 1 },
  ])('a rebuild copies every record despite the fault $fault', async ({ fault, callCount }) => {
    await ledger.stop();
    store.injectFault(fault, callCount);
    await restartOnEmptyDatabase(ledger);
    expect(await ledger.getSize()).toBe(1502);
  });
});
