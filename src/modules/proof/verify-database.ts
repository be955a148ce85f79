import { LedgerError } from '../../domain/errors.js';
import type { LogHead } from '../../domain/proof/log-head.js';
import type { TrustAnchors } from '../../domain/proof/log-verifier.js';
import type { VerificationProgress } from '../../domain/proof/responses.js';
import { createRecordFailure, VerificationFailure, type Finding } from '../../domain/proof/verification-failure.js';
import type { Database } from '../../infrastructure/database/database.js';
import { scanLog } from '../../infrastructure/log/log-scan.js';
import { readFirstSeq, readLogEnd } from '../../infrastructure/log/log-table.js';
import type { EventStoreReplicator } from '../ledger/eventstore/eventstore-replicator.js';
import type { SigningKeys } from '../ledger/signing-keys.js';
import { ProjectionVerifier } from '../projections/projection-verifier.js';
import { TableVerifier } from './table-verifier.js';

export interface DatabaseVerifyOptions extends TrustAnchors {
  /**
   * `log` skips the projections and allows a lost signing key, as needed to start a new origin. `stored`, for offline
   * use, skips the projections that the next start rebuilds. `served`, for a running service, requires all of them.
   */
  scope: 'log' | 'stored' | 'served';
  /** If set, the external store's copy of the log is also verified. */
  store?: EventStoreReplicator;
}

/**
 * Verifies the database against its records, in one snapshot: hashes, MACs, filter columns, stored tree nodes,
 * erasures and projections. Yields the progress, and returns the head that it computed.
 */
export async function* verifyDatabase(
  database: Database,
  keys: SigningKeys,
  options: DatabaseVerifyOptions,
): AsyncGenerator<VerificationProgress, LogHead> {
  if (options.scope !== 'log') await assertTemporaryPrivilege(database);
  const scanConnection = await database.connect();
  const rebuildConnection = await database.connect().catch((error: unknown) => {
    scanConnection.release();
    throw error;
  });
  const verifier = new TableVerifier(options, keys);
  let findings: Finding[];
  let size = 0;
  try {
    // One connection scans the log while the other rebuilds the projections. Both begin in the same snapshot.
    const beginSql = 'begin isolation level repeatable read; set local idle_in_transaction_session_timeout = 0';
    await scanConnection.query(beginSql);
    const [exported] = await scanConnection.query<{ id: string }>('select pg_export_snapshot() as id');
    await rebuildConnection.query(`${beginSql}; set transaction snapshot '${exported?.id ?? ''}'`);
    const firstSeq = (await readFirstSeq(scanConnection)) ?? 0;
    if (firstSeq < 0) throw createRecordFailure(firstSeq, 'has a negative seq');
    ({ size } = await readLogEnd(scanConnection));

    const { scope } = options;
    const projectionVerifier =
      scope === 'log' ? undefined : await ProjectionVerifier.begin(rebuildConnection, scope === 'served');
    for await (const rows of scanLog(scanConnection, 'all', { start: 0, end: size })) {
      const records = await verifier.addRows(rows, database);
      const dataBytes = rows.reduce((bytes, { data }) => bytes + (data?.length ?? 0), 0);
      await projectionVerifier?.add(records, dataBytes);
      yield { checked: verifier.head.size, size };
    }
    await verifier.finishTables(scanConnection);
    if (scope !== 'log') verifier.assertHeadAuthenticated();
    findings = (await projectionVerifier?.compare(size)) ?? [];
  } catch (error) {
    if (!(error instanceof VerificationFailure)) throw error;
    findings = [error.finding];
  } finally {
    for (const connection of [scanConnection, rebuildConnection]) connection.release({ discard: true });
  }
  try {
    for await (const checked of (findings.length === 0 && options.store?.verify(verifier.head)) || [])
      yield { checked, size };
  } catch (error) {
    if (!(error instanceof VerificationFailure)) throw error;
    findings = [error.finding];
  }
  yield { checked: verifier.head.size, size, findings, summary: findings.length === 0 ? verifier.summary : undefined };
  return verifier.head;
}

/** The projections are verified by rebuilding them in temporary tables. */
async function assertTemporaryPrivilege(database: Database): Promise<void> {
  const [missing] = await database.query<{ statement: string }>(
    `select format('GRANT TEMPORARY ON DATABASE %I TO %I', current_database(), current_user) as statement
     where not has_database_privilege(current_database(), 'temporary')`,
  );
  if (!missing) return;
  const problem = 'Verification needs the TEMPORARY privilege, to rebuild the projections in temporary tables.';
  throw new LedgerError('missing-privilege', `${problem} As the database's owner, run: ${missing.statement}`);
}
