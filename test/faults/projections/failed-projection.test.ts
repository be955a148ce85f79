import pg from 'pg';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { createAccountEvent, createJobRunEvents, createPassEvent, createProposalEvent } from '../../support/events.js';
import { startLedger, useSharedLedger } from '../../support/ledger.js';

/** Makes the gate-health projection fail on the gate named `poison`, until a rebuild recreates its table. */
const addFailingConstraint = (ledger) => ledger.sql(`alter table gate_counts add check (gate <> 'poison')`);

describe('a projection that fails on one record of a batch', () => {
  const ledger = useSharedLedger();
  let failedSeq, gatesResponse;

  beforeAll(async () => {
    await addFailingConstraint(ledger);
    const events = Array.from({ length: 100 }, (_, index) =>
      createPassEvent(undefined, { gate: index === 61 ? 'poison' : 'valid' }),
    );
    failedSeq = (await ledger.append(...events, createAccountEvent('nimbus')))[61];
    gatesResponse = await ledger.get('/v1/gates');
  });

  test('answers its queries with a 503 that names the record', () => {
    expect(gatesResponse.body).toMatchObject({
      status: 503,
      code: 'projection-failed',
      detail: expect.stringContaining(`seq ${failedSeq}:`),
    });
  });

  test('does not stop the other projections', async () => {
    expect((await ledger.read('/v1/lookup?term=nimbus')).id).toBe('nimbus');
  });

  test('is reported by `projections status`, with its cursor at the record', async () => {
    const { code, json } = await ledger.runCli(['projections', 'status', '--json']);
    expect(code).toBe(1);
    expect(json.items.filter(({ state }) => state === 'failed')).toMatchObject([
      { name: 'gate-health', position: failedSeq },
    ]);
  });

  test('fails the readiness check, except for that of the log', async () => {
    expect((await ledger.get('/health/ready')).body).toMatchObject({
      status: 503,
      detail: 'The gate-health projection has failed.',
    });
    expect((await ledger.get('/health/ready?only=log')).status).toBe(200);
  });

  test('includes every record after a rebuild', async () => {
    expect((await ledger.runCli(['projections', 'rebuild', 'gate-health'])).code).toBe(0);
    expect(await ledger.listAll('/v1/gates')).toMatchObject([
      { gate: 'valid', passed: 99 },
      { gate: 'poison', passed: 1 },
    ]);
    expect((await ledger.get('/health/ready')).status).toBe(200);
  });
});

test('a failed statement of one projection does not fail a later projection in the same transaction', async () => {
  const ledger = await startLedger();
  await addFailingConstraint(ledger);
  await ledger.append(createAccountEvent('nimbus'), createProposalEvent('p-1', 'nimbus'));
  await ledger.read('/v1/audit');
  await ledger.append(createPassEvent('p-1', { gate: 'poison' }));

  expect((await ledger.get('/v1/gates')).body.code).toBe('projection-failed');
  expect(await ledger.listAll('/v1/audit')).toMatchObject([{ proposal: 'p-1' }]);
});

describe('a projection whose table is locked', () => {
  const ledger = useSharedLedger();
  async function lockTable(table) {
    const client = new pg.Client(ledger.env.GATEBOOK_DATABASE_URL);
    await client.connect();
    onTestFinished(() => client.end());
    await client.query(`begin; lock table ${table} in exclusive mode`);
    return () => client.query('rollback');
  }

  test('holds up no other, fails the readiness check, and continues afterwards', async () => {
    const unlockTable = await lockTable('gatebook.gate_counts');
    await ledger.append(createAccountEvent('nimbus'), createPassEvent());
    for (const id of ['p-1', 'p-2']) {
      await ledger.append(createProposalEvent(id, 'nimbus'));
      expect((await ledger.listAll('/v1/approvals')).at(-1).proposal).toBe(id);
    }
    await vi.waitFor(
      async () =>
        expect((await ledger.get('/health/ready')).body.detail).toBe('The gate-health projection is stalled.'),
      { timeout: 30_000, interval: 500 },
    );
    await unlockTable();
    expect(await ledger.listAll('/v1/gates')).toMatchObject([{ passed: 1 }]);
    expect((await ledger.get('/health/ready')).status).toBe(200);
  });

  test('answers queries from its live tables while a rebuild is held up', async () => {
    await ledger.sql(`create function hold_rebuild() returns trigger language plpgsql as $$
        begin lock table gatebook.barrier; return null; end $$;
      create table barrier ();
      create trigger held after update on projection_cursors for each row when (new.name like '%:rebuild') execute function hold_rebuild()`);
    const unlockTable = await lockTable('gatebook.barrier');
    await ledger.post('/v1/projections/rebuild', { names: ['gate-health'] });
    await ledger.append(createPassEvent());
    expect(await ledger.listAll('/v1/gates')).toMatchObject([{ passed: 2 }]);
    const readStatus = async () =>
      (await ledger.read('/v1/projections')).items.find(({ name }) => name === 'gate-health');
    expect(await readStatus()).toMatchObject({ state: 'behind', position: 0, rebuilding: true });
    await unlockTable();
    await vi.waitFor(
      async () => expect(await readStatus()).toMatchObject({ state: 'live', rebuilding: false }),
      10_000,
    );
    expect(await ledger.listAll('/v1/gates')).toMatchObject([{ passed: 2 }]);
  });
});

test("a run's output is complete while the index of event types has stopped", async () => {
  const ledger = await startLedger();
  await ledger.sql(`alter table event_blocks add check (not 'run.output' = any(types))`);
  await ledger.append(...createJobRunEvents('run-1', 'job', 'item', 'published'));
  expect(await ledger.read('/v1/runs/run-1/output')).toBe('a');
});
