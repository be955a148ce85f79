import { randomUUID } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { EventStoreMock } from './eventstore-mock/index.js';
import { createDatabase } from './ledger.js';

/** The URL of a real EventStoreDB server to test against. If it is undefined, the tests use the mock. */
export const REAL_STORE_URL = process.env.GATEBOOK_TEST_EVENTSTORE_URL;

/** Starts a mock that is stopped when the current test finishes. */
export async function startMockStore(options = {}) {
  const store = await EventStoreMock.start(options);
  onTestFinished(() => store.stop());
  return store;
}

/** Returns the environment variables for a new stream on `url`, which defaults to the real server or a new mock. */
export async function createStreamEnv(url = REAL_STORE_URL) {
  return {
    GATEBOOK_EVENTSTORE_URL: url ?? (await startMockStore()).url,
    GATEBOOK_EVENTSTORE_STREAM: `ledger-${randomUUID()}`,
  };
}

/** Restarts `ledger` on a new database, which the service must rebuild from the stream. */
export async function restartOnEmptyDatabase(ledger) {
  await ledger.stop();
  ledger.env.GATEBOOK_DATABASE_URL = await createDatabase();
  return ledger.start();
}
