import { join } from 'node:path';
import { vi } from 'vitest';
import { createCustomEvent } from './events.js';

/** An empty URL makes the service start its own PostgreSQL, in place of using the shared server. */
export const EMBEDDED_DATABASE_ENV = { GATEBOOK_DATABASE_URL: undefined };

export const getPidFilePath = (ledger) => join(ledger.env.GATEBOOK_DATA_DIR, 'postgres/data/postmaster.pid');

/** Calls `interrupt` while eight clients append. Returns the acknowledged ids once an append of each client has failed. */
export async function appendUntilInterrupted(ledger, interrupt) {
  const acknowledgedIds = [];
  const clients = Array.from({ length: 8 }, async () => {
    for (;;) {
      const response = await ledger.post('/v1/events', createCustomEvent()).catch(() => undefined);
      if (response?.status !== 201) return;
      acknowledgedIds.push(response.body.receipts[0].id);
    }
  });
  await vi.waitUntil(() => acknowledgedIds.length > 50, 20_000);
  await Promise.all([interrupt(), ...clients]);
  return acknowledgedIds;
}

/** Returns the ids of the events from `appendUntilInterrupted` that the log contains. */
export const listStoredIds = async (ledger) =>
  (await ledger.listAll('/v1/events?type=custom.note')).map(({ id }) => id);
