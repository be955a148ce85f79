import pg from 'pg';
import { vi } from 'vitest';

/** Blocks every write to the log with a table lock, as a stalled disk would. Returns a function that unlocks it. */
export async function blockLogWrites(ledger) {
  const client = new pg.Client({ connectionString: ledger.env.GATEBOOK_DATABASE_URL });
  await client.connect();
  await client.query('begin; lock table gatebook.events in exclusive mode');
  return () => client.end();
}

export async function getQueuedBytes(ledger) {
  return Number(/^gatebook_append_queue_bytes (\d+)/m.exec(await ledger.read('/metrics'))[1]);
}

/** Waits until the append queue holds at least `minBytes`. Each request counts as at least 512 bytes. */
export function waitForQueuedBytes(ledger, minBytes) {
  return vi.waitUntil(async () => (await getQueuedBytes(ledger)) >= minBytes, 20_000);
}

/** Waits until a statement of the service is waiting for the lock that `blockLogWrites` holds. */
export function waitForBlockedWriter(ledger) {
  const query = `select from pg_stat_activity where wait_event_type = 'Lock' and datname = current_database()`;
  return vi.waitUntil(async () => (await ledger.sql(query)).length > 0, 10_000);
}
