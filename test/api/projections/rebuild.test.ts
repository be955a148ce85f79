import { expect, onTestFinished, test, vi } from 'vitest';
import { createAccountEvent, createCustomEvent, createPassEvent, createProposalEvent } from '../../support/events.js';
import { startLedger } from '../../support/ledger.js';
import {
  appendRandomHistory,
  createUnreachableTargetEnv,
  readProjectionTables,
  restartWithoutDeliveries,
} from '../../support/random-history.js';

test.each([1, 2, 3])('a rebuild produces the same rows as incremental projection (seed %i)', async (seed) => {
  const ledger = await startLedger(createUnreachableTargetEnv());
  await appendRandomHistory(ledger, seed, 400);
  // The log must stop growing.
  onTestFinished(await restartWithoutDeliveries(ledger));
  const incrementalTables = await readProjectionTables(ledger);
  for (const [table, rows] of Object.entries(incrementalTables)) expect(rows, table).not.toEqual([]);
  expect((await ledger.runCli(['verify'])).code).toBe(0);

  await ledger.sql('delete from gate_counts; update audit_rows set status = upper(status)');
  expect((await ledger.runCli(['projections', 'rebuild'])).code).toBe(0);
  expect(await readProjectionTables(ledger)).toEqual(incrementalTables);
});

test('a query during rebuilds and appends never returns partial results', async () => {
  const ledger = await startLedger();
  await ledger.append(
    createAccountEvent('nimbus'),
    ...Array(4000).fill(createCustomEvent()),
    createProposalEvent('p-1', 'nimbus'),
  );
  let isRebuilding = true;
  const auditRowCounts = new Set();
  const lookupStatuses = new Set();
  const readers = Array.from({ length: 3 }, async () => {
    while (isRebuilding) {
      auditRowCounts.add((await ledger.listAll('/v1/audit')).length);
      lookupStatuses.add((await ledger.get('/v1/lookup?term=nimbus')).status);
    }
  });
  for (let round = 0; round < 15; round++) {
    await Promise.all([ledger.post('/v1/projections/rebuild'), ledger.append(createCustomEvent())]);
    await ledger.read('/v1/gates');
  }
  isRebuilding = false;
  await Promise.all(readers);
  expect([...auditRowCounts]).toEqual([1]);
  expect([...lookupStatuses]).toEqual([200]);
});

test('a projection whose stored version differs is rebuilt when the service starts', async () => {
  const ledger = await startLedger();
  await ledger.append(createPassEvent());
  await ledger.stop();
  await ledger.sql(
    `alter table gate_counts drop passed; update projection_cursors set version = 0 where name = 'gate-health'`,
  );
  await ledger.start();
  await vi.waitFor(
    async () => expect(await ledger.sql('select passed from gate_counts')).toEqual([{ passed: '1' }]),
    10_000,
  );
});
