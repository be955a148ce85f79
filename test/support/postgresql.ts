import { appendFileSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EmbeddedCluster } from '../../src/infrastructure/database/embedded/cluster.js';
import { createLogger } from '../../src/infrastructure/logger.js';
import { EventStoreMock } from './eventstore-mock/index.js';

// Every test creates a database. Autovacuum would visit each of them every ten seconds until the run ends.
// No test crashes this server, so it needs no protection against torn pages.
const SERVER_SETTINGS = `
autovacuum = off
full_page_writes = off
wal_level = minimal
max_wal_senders = 0
max_connections = 400
`;

/** Vitest global setup. Starts one PostgreSQL server, on which each ledger under test gets its own database. */
export default async function setupTestRun({ provide }) {
  const tempDirectory = realpathSync(mkdtempSync(join(tmpdir(), 'gatebook-test-')));
  const cluster = await startSharedServer(join(tempDirectory, 'server'));
  provide('tempDirectory', tempDirectory);
  const { GATEBOOK_TEST_STORE, GATEBOOK_TEST_EVENTSTORE_URL: realStoreUrl } = process.env;
  const mockStore = GATEBOOK_TEST_STORE === 'eventstore' && !realStoreUrl ? await EventStoreMock.start() : undefined;
  provide('eventstore', GATEBOOK_TEST_STORE === 'eventstore' ? (realStoreUrl ?? mockStore.url) : undefined);
  return async () => {
    await mockStore?.stop();
    await cluster.stop();
    rmSync(tempDirectory, { recursive: true, force: true });
  };
}

async function startSharedServer(directory) {
  const startCluster = () => EmbeddedCluster.start(directory, createLogger('silent'));
  // The first start creates the configuration file.
  await (await startCluster()).stop();
  appendFileSync(join(directory, 'data/postgresql.conf'), SERVER_SETTINGS);
  return startCluster();
}
