import type { ClientConfig } from 'pg';
import { UserError } from '../../domain/errors.js';
import { Database, type Queryable } from './database.js';

const ROUND_COUNT = 4;

/** Throws if `config` leads to a connection pooler that does not run in session mode. */
export async function assertSessionMode(config: ClientConfig): Promise<void> {
  await using resources = new AsyncDisposableStack();
  // Such a pooler would pass this program's session settings on to its other clients, so none are set.
  const database = new Database(config, { setsUpSessions: false });
  resources.defer(() => database.close());
  const openConnection = async (): Promise<Queryable> =>
    resources.adopt(await database.connect(), (connection) => connection.release());
  await assertDedicatedSessions([await openConnection(), await openConnection()]);
}

/**
 * Throws unless each connection keeps a server session of its own. A pooler in transaction mode either reuses the
 * last idle session, which makes two connections share one, or rotates its sessions, which changes that of a connection.
 */
async function assertDedicatedSessions(connections: readonly Queryable[]): Promise<void> {
  const sessions = connections.map((connection) => ({ connection, pids: new Set<number | undefined>() }));
  for (let round = 0; round < ROUND_COUNT; round++) {
    // The order alternates, so that it cannot coincide with the order of a rotation.
    for (const { connection, pids } of round % 2 === 0 ? sessions : sessions.toReversed()) {
      const [row] = await connection.query<{ pid: number }>('select pg_backend_pid() as pid');
      pids.add(row?.pid);
    }
  }
  const allPids = new Set(sessions.flatMap(({ pids }) => [...pids]));
  if (allPids.size === sessions.length && sessions.every(({ pids }) => pids.size === 1)) return;
  throw new UserError(
    'GATEBOOK_DATABASE_URL points to a connection pooler in transaction or statement mode, which shares server sessions ' +
      'between connections. Gatebook needs session settings, prepared statements and advisory locks. ' +
      'Connect to PostgreSQL directly, or set pool_mode = session in PgBouncer.',
  );
}
