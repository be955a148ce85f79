import { rmSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import pg from 'pg';
import { createTempDirectory } from '../../support/cli.js';
import { createQueryConfig, createRefundCrm } from '../../support/crm.js';
import { createAccountEvent, createExecutionEvent, createProposalEvent } from '../../support/events.js';
import { startLedger, useSharedLedger } from '../../support/ledger.js';
import { openWebhookReceiver } from '../deliveries/fixtures.js';
import {
  createConfigDirectory,
  createInstance,
  createPolicies,
  getRefundVerdict,
  listVersions,
  reloadConfig,
  waitUntilPasses,
  writeConfig,
} from './fixtures.js';

const createLookup = (condition) => createQueryConfig(`select id, name from deals where ${condition}`);
const NOTE = createQueryConfig('update deals set note = {{note}} where id = {{account}}');
const ID_CONDITION = 'id::text = {{ai:account}}';

/** Starts a ledger with account `a`. `applyConfig` rewrites its file and reloads it. */
async function startReloadableLedger(config, env = {}) {
  const { cwd, file } = createConfigDirectory(config);
  const ledger = await startLedger({ ...env, GATEBOOK_CONFIG: file });
  await ledger.append(createAccountEvent('a'));
  const applyConfig = (nextConfig, body = {}) => {
    writeConfig(cwd, nextConfig);
    return reloadConfig(ledger, body);
  };
  return { ledger, file, applyConfig };
}

describe('a reload of the policies', () => {
  let cwd, file;
  const ledger = useSharedLedger(() => {
    ({ cwd, file } = createConfigDirectory({ policies: createPolicies(100) }));
    return { GATEBOOK_CONFIG: file };
  });

  test('records one version for parallel requests, under the name of the admin', async () => {
    await ledger.append(createAccountEvent('a'));
    const operator = await ledger.createClient('operator', 'admin');
    writeConfig(cwd, { policies: createPolicies(1000) });
    expect(await getRefundVerdict(ledger, 500)).toBe('blocked');

    const responses = await Promise.all(Array.from({ length: 8 }, () => reloadConfig(operator)));
    expect(responses.map(({ status }) => status)).toEqual(Array(8).fill(200));
    expect(responses.filter(({ body }) => body.changed)).toHaveLength(1);
    expect(await getRefundVerdict(ledger, 500)).toBe('passed');
    const [, version, ...laterVersions] = await listVersions(ledger);
    expect(laterVersions).toEqual([]);
    expect(await ledger.read('/v1/status')).toMatchObject({
      url: ledger.url,
      size: await ledger.getSize(),
      config: {
        file,
        fileState: 'unchanged',
        version: { digest: version.data.digest, seq: version.seq, since: version.recordedtime, by: 'operator' },
        safeguards: ['policies.refund'],
      },
      problems: [],
    });
    expect((await ledger.post('/v1/erasures', { seqs: [version.seq], reason: 'r' })).body.code).toBe('not-erasable');
  });

  test('requires an admin key, and accepts no path', async () => {
    const client = await ledger.createClient('agent', 'writer', 'approver', 'auditor');
    expect((await reloadConfig(client)).status).toBe(403);
    expect((await reloadConfig(ledger, { file })).status).toBe(400);
    const event = { type: 'config.recorded', data: { file, safeguards: [] } };
    expect((await ledger.post('/v1/events', event)).body.code).toBe('reserved-type');
    expect((await (await ledger.createClient('writer', 'writer')).get('/v1/status')).status).toBe(403);
  });

  test.each([
    ['policies:\n  refund:\n    require: [review]\n', ':3: '],
    ['jobs: {}\npolicies: [', ':2: '],
    ['jobs: {}\npolicies: *absent\n', ':2: No anchor'],
    ['webhooks:\n  - { name: a, url: "${ABSENT_URL}", format: slack, events: [gap] }', ':2: The environment variable'],
  ])('keeps the version in force if the file is %j', async (text, expectedError) => {
    const size = await ledger.getSize();
    writeConfig(cwd, text);
    const detail = expect.stringContaining(file + expectedError);
    expect(await reloadConfig(ledger)).toMatchObject({ status: 422, body: { code: 'invalid-config', detail } });
    expect(await ledger.read('/v1/status')).toMatchObject({
      size,
      config: { fileState: 'invalid' },
      problems: [{ code: 'config-invalid', message: detail }],
    });
    expect(await getRefundVerdict(ledger, 5000)).toBe('blocked');
  });

  test("shows the file's error only to an admin", async () => {
    const auditor = await ledger.createClient('auditor', 'auditor');
    expect((await auditor.read('/v1/status')).problems).toEqual([
      { code: 'config-invalid', message: 'The file is invalid. An admin key can read the error.' },
    ]);
  });

  test('keeps the version in force if the file is missing', async () => {
    rmSync(file);
    expect((await reloadConfig(ledger)).body.detail).toBe(`The configuration ${file} does not exist.`);
    expect((await ledger.read('/v1/status')).problems).toMatchObject([{ code: 'config-missing' }]);
    expect(await getRefundVerdict(ledger, 5000)).toBe('blocked');
  });
});

test('a service that started without a file loads gatebook.yaml from its working directory', async () => {
  const cwd = createTempDirectory();
  const ledger = await (await createInstance()).start([], { cwd });
  const file = writeConfig(cwd, { policies: createPolicies(100) });
  expect((await ledger.read('/v1/status')).config).toMatchObject({ file, fileState: 'changed', version: null });
  expect((await reloadConfig(ledger)).body).toMatchObject({ changed: true, status: { problems: [] } });
});

test('a reload adds and removes every section, and closes the connections of those that it removes', async () => {
  const crm = await createRefundCrm();
  using receiver = await openWebhookReceiver();
  const { ledger, applyConfig } = await startReloadableLedger({}, crm.env);
  const lists = { a: { command: 'echo one' }, b: { command: 'echo one' } };
  const { body: added } = await applyConfig({
    lookup: createLookup(ID_CONDITION),
    note: NOTE,
    webhooks: [receiver.toTarget(['overdue'])],
    jobs: { digest: { within: '0.001s' } },
    reconciliations: { frequent: { schedule: '*/3 * * * * *', timeZone: 'UTC', lists } },
    otlp: { account: 'customer.id' },
    drill: { record: '1' },
  });
  const safeguards = ['lookup', 'note', 'webhooks.hook', 'jobs.digest', 'reconciliations.frequent', 'otlp', 'drill'];
  expect(added).toMatchObject({ changed: true, removed: [], status: { config: { safeguards } } });

  expect((await ledger.read('/v1/lookup?term=57')).id).toBe('57');
  await ledger.append(createProposalEvent('p', '57'), createExecutionEvent('p'));
  const attributes = Object.entries({
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': 'search',
    'customer.id': '57',
  }).map(([key, stringValue]) => ({ key, value: { stringValue } }));
  const span = { traceId: '1'.repeat(32), spanId: '2'.repeat(16), name: 'search', attributes };
  expect((await ledger.post('/otlp/v1/traces', { resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] })).body).toEqual(
    {},
  );
  expect(await ledger.listAll('/v1/events?type=call.recorded')).toMatchObject([{ account: '57' }]);
  await waitUntilPasses(async () => {
    expect(Object.keys(await crm.readNotes())).toEqual(['57']);
    expect(receiver.requests).toMatchObject([{ type: 'overdue', data: { job: 'digest' } }]);
    expect((await ledger.get('/v1/reconciliations/frequent')).body.status).toBe('clean');
  });

  expect((await ledger.read('/v1/lookup?term=2')).id).toBe('2');
  expect((await applyConfig({})).body.removed).toEqual(safeguards);
  expect((await ledger.get('/v1/lookup?term=3')).body.code).toBe('no-match');
  expect((await ledger.read('/v1/jobs')).items).toEqual([]);
  await waitUntilPasses(async () => {
    const inDatabase = '(select oid from pg_database where datname = current_database())';
    expect(
      await crm.sql(`select from pg_stat_activity where application_name = 'gatebook' and datid = ${inDatabase}`),
    ).toEqual([]);
    expect(await ledger.sql(`select from pg_locks where locktype = 'advisory' and database = ${inDatabase}`)).toEqual(
      [],
    );
  });
});

test('a statement that fails its check rejects the whole file', async () => {
  const crm = await createRefundCrm();
  const { ledger, file, applyConfig } = await startReloadableLedger({ policies: createPolicies(100) }, crm.env);
  const size = await ledger.getSize();
  const unreachableNote = { ...NOTE, database: `postgres:///crm?host=${createTempDirectory()}` };
  for (const [section, expectedError] of [
    [{ lookup: createLookup(`${ID_CONDITION} or id = 1`) }, 'The statement returns rows for a random UUID'],
    [{ note: createQueryConfig('update deals set nope = {{note}} where id = {{account}}') }, 'column "nope"'],
    [{ note: unreachableNote }, 'The statement could not be checked'],
  ] as const) {
    const { body } = await applyConfig({ ...section, policies: createPolicies(1000) });
    expect(body.detail).toContain(`${file}:3: ${expectedError}`);
  }
  expect(await ledger.getSize()).toBe(size);
  expect(await getRefundVerdict(ledger, 500)).toBe('blocked');

  expect((await reloadConfig(ledger, { force: true })).status).toBe(200);
  // An outage of the database does not prevent a change to another section.
  expect((await applyConfig({ note: unreachableNote, policies: createPolicies(1) })).status).toBe(200);
});

test('a lookup and a delivery in progress complete once, although a reload replaces their settings', async () => {
  const crm = await createRefundCrm();
  const config = { lookup: { ...createLookup(ID_CONDITION), timeout: '60s' }, note: { ...NOTE, timeout: '60s' } };

  const { ledger, applyConfig } = await startReloadableLedger(config, crm.env);
  await ledger.read('/v1/lookup?term=57');
  const blocker = new pg.Client(crm.env.CRM_DATABASE_URL);
  await blocker.connect();
  onTestFinished(() => blocker.end());
  await blocker.query('begin; lock table deals');

  // The pool of the lookup has four connections, so two requests wait for one.
  const lookups = Promise.all([1, 2, 3, 4, 5, 6].map((id) => ledger.read(`/v1/lookup?term=${id}`)));
  await ledger.append(createProposalEvent('p', '57'), createExecutionEvent('p'));
  const waitingSql = `select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`;
  await waitUntilPasses(async () => expect(await crm.sql(waitingSql)).toHaveLength(5));
  await crm.sql('create table notes (account text, note text)');
  const note = createQueryConfig('insert into notes values ({{account}}, {{note}})');
  expect((await applyConfig({ note })).body.removed).toEqual(['lookup']);
  await ledger.append(createProposalEvent('q', 'a'), createExecutionEvent('q'));
  await blocker.query('commit');

  expect((await lookups).map(({ id }) => id)).toEqual(['1', '2', '3', '4', '5', '6']);
  await waitUntilPasses(async () => expect(await ledger.listAll('/v1/deliveries')).toEqual([]));
  expect(Object.keys(await crm.readNotes())).toEqual(['57']);
  expect(await crm.sql('select account from notes')).toEqual([{ account: 'a' }]);
  expect(await ledger.listAll('/v1/events?type=delivery.succeeded')).toHaveLength(2);
});
