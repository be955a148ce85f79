import { generateKeyPairSync } from 'node:crypto';
import { Inject, Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Gatebook, NotApproved, Overloaded, Refusal, Unreachable } from 'gatebook';
import { GatebookModule } from 'gatebook/nest';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { deriveVerifierKey } from '../../../src/domain/proof/signed-note.js';
import { createTempDirectory, writeTempFile } from '../../support/cli.js';
import { createAccountEvent, createCustomEvent, generateId } from '../../support/events.js';
import { useSharedLedger } from '../../support/ledger.js';

const ledger = useSharedLedger(() => ({
  GATEBOOK_CONFIG: writeTempFile('gatebook.yaml', 'policies: {wire: {requires: [gate]}}'),
}));
// Clients must be able to reconnect after a restart.
beforeAll(() => void (ledger.env.GATEBOOK_PORT = new URL(ledger.url).port));

const createSdkClient = ({ url, key }, options = {}) =>
  new Gatebook({ url, key, spoolDirectory: createTempDirectory(), ...options });
const getCommitCount = async () => Number(/^gatebook_commits_total (\d+)/m.exec(await ledger.read('/metrics'))[1]);
const collectItems = async (items, limit = Infinity) => {
  const collected = [];
  for await (const item of items) if (collected.push(item) === limit) break;
  return collected;
};

test('concurrent appends are batched in order, and an invalid one fails without affecting the others', async () => {
  const gatebook = createSdkClient(ledger);
  const run = generateId('run');
  const commitsBefore = await getCommitCount();
  const invalidEvents = {
    700: createCustomEvent({ n: 700 }, { run, account: 'nobody' }),
    1500: { type: 'gate.pased', data: {} },
    1501: createCustomEvent({ big: 'x'.repeat(600_000) }),
  };
  const results = await Promise.allSettled([
    ...Array.from({ length: 2500 }, (_, n) => gatebook.append(invalidEvents[n] ?? createCustomEvent({ n }, { run }))),
    gatebook.append([createCustomEvent({}, { run }), invalidEvents[1500]]),
  ]);
  const failures = results.flatMap(({ reason }, index) =>
    reason ? [{ index, code: reason instanceof Refusal && reason.code, item: reason.problem.item }] : [],
  );
  expect(failures).toEqual([
    { index: 700, code: 'unknown-account', item: 0 },
    { index: 1500, code: 'unknown-type', item: 0 },
    { index: 1501, code: 'too-large', item: 0 },
    { index: 2500, code: 'unknown-type', item: 1 },
  ]);
  const records = await collectItems(gatebook.events({ run }));
  expect(records.map(({ seq, data }) => ({ seq, n: data.n }))).toEqual(
    results.flatMap(({ value }, n) => (value ? [{ seq: value.seq, n }] : [])),
  );
  expect((await getCommitCount()) - commitsBefore).toBeLessThan(20);
  expect(await ledger.listAll('/v1/events?type=append.refused')).toHaveLength(1);
});

test('an unawaited failure is reported to onError and by the next flush, and a caught failure is not', async () => {
  const errorCodes = [];
  const gatebook = createSdkClient(ledger, { onError: (error) => errorCodes.push(error.code) });
  await gatebook.append({ type: 'nonsense', data: {} }).catch(() => {});
  await gatebook.flush();
  void gatebook.append(createCustomEvent({}, { account: 'nobody' }));
  void gatebook.append(createCustomEvent({}, { id: 'unawaited' }));
  await expect(gatebook.flush()).rejects.toThrow(/never recorded/);
  await gatebook.flush();
  expect(errorCodes).toEqual(['unknown-account']);
  expect((await ledger.read('/v1/events?order=desc&limit=1')).items[0].id).toBe('unawaited');
});

test('an array over the batch limit is split, and an error has the index in the original array', async () => {
  const gatebook = createSdkClient(ledger);
  expect(await gatebook.append(Array(5001).fill(createCustomEvent()))).toHaveLength(5001);
  await expect(
    gatebook.append([...Array(5002).fill(createCustomEvent()), { type: 'x', data: {} }]),
  ).rejects.toMatchObject({
    problem: { item: 5002 },
  });
});

test('an append is rejected with Overloaded when the queue is full', async () => {
  const misdirectedClient = createSdkClient({ url: `${ledger.url}/absent`, key: 'k' });
  const results = await Promise.allSettled(
    Array.from({ length: 140 }, () => misdirectedClient.append(createCustomEvent({ text: 'x'.repeat(500_000) }))),
  );
  expect(results.at(-1).reason).toBeInstanceOf(Overloaded);
});

test('appends and a subscription continue after a restart, with no event lost or duplicated', async () => {
  const gatebook = createSdkClient(ledger);
  const run = generateId('run');
  const subscribedRecords = collectItems(gatebook.subscribe({ after: -1, type: 'custom.note', run }), 3);
  await gatebook.append(createCustomEvent({ n: 1 }, { run }));
  await ledger.stop('SIGKILL');
  await expect(createSdkClient(ledger, { retryForMs: 200 }).append(createCustomEvent())).rejects.toBeInstanceOf(
    Unreachable,
  );
  const pendingAppends = [2, 3].map((n) => gatebook.append(createCustomEvent({ n }, { run })));
  await ledger.start();
  await Promise.all(pendingAppends);
  expect((await subscribedRecords).map(({ data }) => data.n)).toEqual([1, 2, 3]);
});

test('a subscription without `after` starts at the end of the log, and ends when its signal is aborted', async () => {
  const [earlierSeq] = await ledger.append(createCustomEvent());
  const controller = new AbortController();
  const receivedSeqs = [];
  const subscription = Array.fromAsync(createSdkClient(ledger).subscribe({ signal: controller.signal }), ({ seq }) =>
    receivedSeqs.push(seq),
  );
  // The client does not report when it has connected, so events are appended until one is received.
  await vi.waitUntil(async () => {
    await ledger.append(createCustomEvent());
    return receivedSeqs.length > 0;
  }, 10_000);
  controller.abort();
  await subscription;
  expect(receivedSeqs[0]).toBeGreaterThan(earlierSeq);
});

test('a subscription with an unknown key throws a Refusal', async () => {
  await expect(collectItems(createSdkClient({ url: ledger.url, key: 'wrong' }).subscribe())).rejects.toBeInstanceOf(
    Refusal,
  );
});

test('a record verifies only if it is unmodified and the trusted key is one of the signers', async () => {
  const gatebook = createSdkClient(ledger);
  const key = await ledger.getVerifierKey();
  const record = await ledger.read(`/v1/events/${(await gatebook.append(createCustomEvent({ n: 1 }))).seq}`);
  await ledger.post('/v1/verifier-keys');
  expect((await gatebook.verify(record, key)).size).toBeGreaterThan(record.seq);
  await expect(gatebook.verify({ ...record, data: { n: 2 } }, key)).rejects.toThrow(/digest/);
  await expect(gatebook.verify({ ...record, authid: 'other' }, key)).rejects.toThrow(/checkpoint/);
  const untrustedKey = deriveVerifierKey(key.split('+')[0], generateKeyPairSync('ed25519').privateKey);
  await expect(gatebook.verify(record, untrustedKey)).rejects.toThrow(/not one of the signers/);
});

describe('a guarded tool', () => {
  async function runGuardedTool(decision, tool, options = {}) {
    const id = generateId('deal');
    await ledger.append(createAccountEvent(id, { name: `Guarded ${id} Ltd` }));
    const agent = createSdkClient(await ledger.createClient(generateId('agent'), 'writer'));
    const toolArguments = { amount: 5 };
    const outcome = agent
      .guard({ account: `guarded ${id} ltd`, action: 'refund', arguments: toolArguments, ...options }, tool)
      .catch((error) => error);
    toolArguments.amount = 500;
    const getAuditRow = async () => (await ledger.listAll(`/v1/accounts/${id}/audit`))[0];
    const { proposal } = await vi.waitUntil(getAuditRow, 10_000);
    if (decision) await createSdkClient(ledger).decide(proposal, decision, 'Said so');
    return { id, outcome: await outcome, row: await getAuditRow() };
  }

  test('runs after approval with the proposed arguments, and its result is recorded', async () => {
    const { id, outcome, row } = await runGuardedTool('approve', ({ account, arguments: { amount } }) => ({
      paid: BigInt(amount),
      to: account.id,
    }));
    expect(outcome).toMatchObject({ paid: 5n, to: id });
    expect(row).toMatchObject({ status: 'executed', gaps: [], executed: { result: { paid: '5' } } });
  });

  test('that throws is recorded as failed', async () => {
    const error = new Error('Card declined');
    expect(await runGuardedTool('approve', () => Promise.reject(error))).toMatchObject({
      outcome: error,
      row: { status: 'failed', executed: { reason: 'Card declined' } },
    });
  });

  test('has its outcome recorded even if the result is too large, or the thrown value is not an Error', async () => {
    const large = await runGuardedTool('approve', () => 'r'.repeat(120_000), {
      arguments: { text: 'a'.repeat(420_000) },
    });
    const nonError = await runGuardedTool('approve', () => Promise.reject(Object.create(null)));
    expect(large.row.status).toBe('executed');
    expect(large.row.gaps).toEqual([]);
    expect(nonError.row.status).toBe('failed');
  });

  test('waits through an outage, and for the checks that its policy requires', async () => {
    await ledger.append(createAccountEvent('nimbus'));
    const agent = createSdkClient(await ledger.createClient('agent', 'writer'), { retryForMs: 0 });
    const listRows = () => ledger.listAll('/v1/accounts/nimbus/audit');
    const callSpy = vi.spyOn(agent, 'call');
    const outcomes = [1, 2].map((n) =>
      agent.guard({ account: 'nimbus', action: 'wire', arguments: { n } }, () => 'ran').catch(({ message }) => message),
    );
    await vi.waitUntil(async () => (await listRows()).length === 2, 10_000);
    await ledger.restart();
    const rows = await listRows();
    for (const { proposal } of rows) await createSdkClient(ledger).decide(proposal, 'approve');
    // The verdicts are appended only after each guard has read its approval, with the required check still missing.
    const hasReadApproval = ({ proposal }) =>
      callSpy.mock.settledResults.some(({ value }) => value?.proposal === proposal && value.status === 'approved');
    await vi.waitUntil(() => rows.every(hasReadApproval), 10_000);
    for (const { proposal, proposed } of rows) {
      await ledger.append({
        type: proposed.arguments.n === 1 ? 'gate.passed' : 'gate.blocked',
        data: { gate: 'limit', proposal },
      });
    }
    expect(await Promise.all(outcomes)).toEqual([
      'ran',
      expect.stringMatching(/^A check failed after the approval.* Blocked by the gate limit/),
    ]);
    expect((await listRows()).toSorted((a, b) => a.proposed.arguments.n - b.proposed.arguments.n)).toMatchObject([
      { status: 'executed', gaps: [] },
      { status: 'withdrawn', gaps: [] },
    ]);
  });

  test.each([
    ['reject', {}, 'rejected'],
    [undefined, { timeoutMs: 300 }, 'withdrawn'],
  ])('does not run after the decision %s with the options %j', async (decision, options, status) => {
    const tool = vi.fn();
    const { outcome, row } = await runGuardedTool(decision, tool, options);
    expect(outcome).toBeInstanceOf(NotApproved);
    expect(row.status).toBe(status);
    expect(tool).not.toHaveBeenCalled();
  });
});

test('flush also waits for appendHistory', async () => {
  const gatebook = createSdkClient(ledger);
  void gatebook.appendHistory([createCustomEvent({}, { run: 'from-before' })]);
  await gatebook.flush();
  expect(await ledger.sql(`select from events where run = 'from-before'`)).toHaveLength(1);
});

test('GatebookModule provides a client, and flushes it when the application closes', async () => {
  class Quotes {
    constructor(public gatebook) {}
  }
  Injectable()(Quotes);
  Inject(Gatebook)(Quotes, undefined, 0);
  const App = Object.defineProperty(function () {}, 'name', { value: 'App' });
  Module({
    imports: [GatebookModule.forRootAsync({ useFactory: () => ({ url: ledger.url, key: ledger.key }) })],
    providers: [Quotes],
  })(App);
  const app = await NestFactory.createApplicationContext(App, { logger: false });
  app.get(Quotes).gatebook.append(createCustomEvent({}, { run: 'from-nest' }));
  await app.close();
  expect(await ledger.listAll('/v1/events?run=from-nest')).toHaveLength(1);
});
