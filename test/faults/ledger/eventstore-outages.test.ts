import { describe, expect, test, vi } from 'vitest';
import { createCustomEvent } from '../../support/events.js';
import { createStreamEnv, REAL_STORE_URL, startMockStore } from '../../support/eventstore.js';
import { startLedger } from '../../support/ledger.js';

async function startLedgerOnMock(mockOptions = {}) {
  const store = await startMockStore(mockOptions);
  const ledger = await startLedger(await createStreamEnv(store.url));
  return { store, ledger, stream: ledger.env.GATEBOOK_EVENTSTORE_STREAM };
}

describe.skipIf(REAL_STORE_URL)('with faults injected into the EventStoreDB mock', () => {
  test('a TLS cluster stores each event once despite lost responses, timeouts and leader elections', async () => {
    const { store, ledger, stream } = await startLedgerOnMock({ nodes: 3, tls: true });
    for (const fault of ['lose-reply', 'timeout-before-commit', 'timeout-after-commit', 'unavailable']) {
      store.injectFault(fault, 2);
      await ledger.append(createCustomEvent({ fault }));
      store.changeLeader();
    }
    expect(store.getEvents(stream)).toHaveLength(6);
    expect(await ledger.getSize()).toBe(6);
  });

  test('a wrong password prevents the start, and is not printed', async () => {
    const store = await startMockStore({ nodes: 3, tls: true });
    const streamEnv = await createStreamEnv(store.url.replace(/:[^:@]+@/, ':wrong-secret@'));
    await expect(startLedger(streamEnv)).rejects.toThrow(/^(?![^]*wrong-secret)[^]*EventStoreDB denied access/);
  });

  test('concurrent stalled reads are not reported as data loss', async () => {
    const { store, ledger } = await startLedgerOnMock();
    store.injectFault('stall-read', 3);
    expect((await ledger.runCli(['verify'])).code).toBe(0);
    expect(await ledger.append(createCustomEvent())).toEqual([2]);
  });

  test('during an outage appends get 503 and reads succeed, and a later loss of events stops the service', async () => {
    const { store, ledger, stream } = await startLedgerOnMock();
    store.setDown(true);
    const event = createCustomEvent({}, { id: 'once' });
    const [appendResponse, readResponse] = await Promise.all([
      ledger.post('/v1/events', event),
      ledger.get('/v1/audit'),
    ]);
    expect(appendResponse.status).toBe(503);
    expect(readResponse.status).toBe(200);
    expect(await ledger.read('/metrics')).toContain('gatebook_eventstore_up 0');

    store.setDown(false);
    await vi.waitFor(async () => expect(await ledger.append(event)).toEqual([2]), 30_000);

    store.truncateStream(stream, 2);
    // Either the size check or a read of the last event notices first.
    expect((await ledger.process.exited).stderr).toMatch(
      /truncated or deleted: it has 2 events, and PostgreSQL 3|truncated: it lacks the event 2/,
    );
  });
});
