import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import {
  EMBEDDED_DATABASE_ENV,
  getPidFilePath,
  appendUntilInterrupted,
  listStoredIds,
} from '../../support/embedded-database.js';
import { createCustomEvent } from '../../support/events.js';
import { useSharedLedger } from '../../support/ledger.js';

// Every test but the last leaves the service running.
const ledger = useSharedLedger(() => EMBEDDED_DATABASE_ENV);

const readPidFile = () => readFileSync(getPidFilePath(ledger), 'utf8');
const readPostmasterPid = () => Number.parseInt(readPidFile());

test('a second service on the same data directory fails, and the first keeps running', async () => {
  expect(await ledger.runCli(['serve'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Another Gatebook is using'),
  });
  expect((await ledger.runCli(['log', 'a', 'b', 'ok'])).code).toBe(0);
});

test('the service restarts PostgreSQL after it is killed, and loses no acknowledged event', async () => {
  const pid = readPostmasterPid();
  const acknowledgedIds = await appendUntilInterrupted(ledger, () => process.kill(pid, 'SIGKILL'));
  await vi.waitFor(() => expect(readPostmasterPid()).not.toBe(pid), 30_000);
  await vi.waitFor(() => ledger.append(createCustomEvent()), 30_000);
  await vi.waitFor(
    async () => expect(await listStoredIds(ledger)).toEqual(expect.arrayContaining(acknowledgedIds)),
    20_000,
  );
});

test("a restart after both processes are killed does not signal the process that reuses PostgreSQL's pid", async () => {
  const acknowledgedIds = await appendUntilInterrupted(ledger, () => {
    // SIGSTOP keeps the service from restarting PostgreSQL.
    ledger.process.child.kill('SIGSTOP');
    process.kill(readPostmasterPid(), 'SIGKILL');
    return ledger.stop('SIGKILL');
  });
  // If the service signalled this pid, it would terminate the test worker.
  writeFileSync(getPidFilePath(ledger), readPidFile().replace(/^\d+/, String(process.pid)));
  await ledger.start();
  expect(await listStoredIds(ledger)).toEqual(expect.arrayContaining(acknowledgedIds));
});

test('the service restarts after SIGKILL without repair, and loses no acknowledged event', async () => {
  const acknowledgedIds = await appendUntilInterrupted(ledger, () => ledger.stop('SIGKILL'));
  await ledger.start();
  expect(await listStoredIds(ledger)).toEqual(expect.arrayContaining(acknowledgedIds));
});

test('PostgreSQL shuts down when the service is killed', async () => {
  expect(existsSync(getPidFilePath(ledger))).toBe(true);
  await ledger.stop('SIGKILL');
  await vi.waitUntil(() => !existsSync(getPidFilePath(ledger)), 20_000);
});
