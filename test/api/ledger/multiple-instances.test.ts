import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createAccountEvent, createCustomEvent, createProposalEvent } from '../../support/events.js';
import { EventStoreMock } from '../../support/eventstore-mock/index.js';
import { ApiClient, TestLedger } from '../../support/ledger.js';

describe.each(['PostgreSQL', 'EventStoreDB'])('two instances on %s', (systemOfRecord) => {
  const first = new TestLedger();
  const second = new TestLedger();
  let store;

  beforeAll(async () => {
    store = systemOfRecord === 'EventStoreDB' ? await EventStoreMock.start() : undefined;
    await first.open({ GATEBOOK_EVENTSTORE_URL: store?.url });
    await second.open(first.createSecondInstanceEnv());
  });

  afterAll(async () => {
    await Promise.all([first.stop(), second.stop()]);
    await store?.stop();
  });

  test("validate events against each other's appends", async () => {
    const event = createCustomEvent({}, { account: 'validated' });
    expect((await second.post('/v1/events', event)).status).toBe(422);
    await first.append(createAccountEvent('validated'));
    expect((await second.post('/v1/events', event)).status).toBe(201);
  });

  test('accept only one of two conflicting appends, and keep one ordered log without gaps', async () => {
    await first.append(createAccountEvent('raced'));
    const races = Array.from({ length: 60 }, (_, index) =>
      Promise.all(
        [first, second].map((ledger) => ledger.post('/v1/events', createProposalEvent(`race-${index}`, 'raced'))),
      ),
    );
    for (const responses of await Promise.all(races))
      expect(responses.map(({ status }) => status).toSorted((left, right) => left - right)).toEqual([201, 409]);

    const records = await second.listAll('/v1/events');
    expect(records.map(({ seq }) => seq)).toEqual([...records.keys()]);
    const recordedTimes = records.map(({ recordedtime }) => Date.parse(recordedtime));
    expect(recordedTimes).toEqual(recordedTimes.toSorted((left, right) => left - right));
    expect(await first.listAll('/v1/audit')).toHaveLength(60);
    expect(await second.listAll('/v1/audit')).toHaveLength(60);
  });

  test('reject a key for appends and reads as soon as the other instance revokes it', async () => {
    const agent = new ApiClient(second.url, (await first.createClient('agent', 'writer')).key);
    await agent.append(createCustomEvent());
    await first.delete('/v1/keys/agent');
    expect((await agent.post('/v1/events', createCustomEvent())).status).toBe(401);
    expect((await agent.get('/v1/lessons')).status).toBe(401);
  });

  test("see each other's appends and revocations while one of them is under constant load", async () => {
    await first.append(createAccountEvent('nimbus'));
    let isLoadRunning = true;
    const loadClients = Array.from({ length: 8 }, async () => {
      while (isLoadRunning) await first.append(...Array(20).fill(createCustomEvent()));
    });
    for (let round = 0; round < 12; round++) {
      const [issuer, other] = round % 2 === 0 ? [first, second] : [second, first];
      const agent = new ApiClient(other.url, (await issuer.createClient(`agent-${round}`, 'writer')).key);
      await agent.append(createProposalEvent(`p-${round}`, 'nimbus'));
      expect((await issuer.read('/v1/audit?order=desc&limit=1')).items[0].proposal).toBe(`p-${round}`);
      await issuer.delete(`/v1/keys/agent-${round}`);
      expect((await agent.post('/v1/events', createCustomEvent())).status).toBe(401);
    }
    isLoadRunning = false;
    await Promise.all(loadClients);
    expect((await second.runCli(['verify'])).code).toBe(0);
  });
});
