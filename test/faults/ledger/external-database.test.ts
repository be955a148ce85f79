import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { assertSessionMode } from '../../../src/infrastructure/database/session-check.js';
import { createCustomEvent } from '../../support/events.js';
import { createCertificate } from '../../support/eventstore-mock/certificate.js';
import { createDatabase, runQuery, startLedger } from '../../support/ledger.js';
import { shouldSkipPgBouncer, startPgBouncer } from '../../support/pgbouncer.js';

const POOL_MODE_PATTERN = /connection pooler in transaction or statement mode.*pool_mode = session/;
const getDatabaseName = (url) => /\/(\w+)\?/.exec(url)[1];

describe.skipIf(shouldSkipPgBouncer)('behind PgBouncer', () => {
  async function createPooledUrl(settings, certificate?) {
    const port = await startPgBouncer(settings, certificate);
    return `postgres://gatebook@localhost:${port}/${getDatabaseName(await createDatabase())}`;
  }

  test('in transaction mode, the service refuses to start and leaves the pooled sessions unchanged', async () => {
    const url = await createPooledUrl({ pool_mode: 'transaction', default_pool_size: 1 });
    await expect(startLedger({ GATEBOOK_DATABASE_URL: url })).rejects.toThrow(POOL_MODE_PATTERN);

    const client = await new pg.Client(url).connect();
    const { rows } = await client.query('show search_path').finally(() => client.end());
    expect(rows).toEqual([{ search_path: '"$user", public' }]);
  });

  test.each([
    { pool_mode: 'statement' },
    { pool_mode: 'transaction', server_round_robin: 0 },
    { pool_mode: 'transaction', server_round_robin: 1 },
  ])('a pool with two idle sessions is detected with %o', async (settings) => {
    const connectionString = await createPooledUrl(settings);
    const pool = new pg.Pool({ connectionString });
    await Promise.all([pool.query('select pg_sleep(0.2)'), pool.query('select pg_sleep(0.2)')]);
    await pool.end();
    await expect(assertSessionMode({ connectionString })).rejects.toThrow(POOL_MODE_PATTERN);
  });

  test('in session mode the service works, and a private CA needs sslrootcert', async () => {
    const certificate = await createCertificate('DNS:localhost');
    onTestFinished(() => certificate.remove());
    const url = `${await createPooledUrl({ pool_mode: 'session' }, certificate)}?sslmode=verify-full`;
    await expect(assertSessionMode({ connectionString: url })).rejects.toThrow(/private CA, add sslrootcert=PATH/);

    const ledger = await startLedger({ GATEBOOK_DATABASE_URL: `${url}&sslrootcert=${certificate.file}` });
    expect(await ledger.append(createCustomEvent())).toEqual([2]);
    expect((await ledger.runCli(['verify'])).code).toBe(0);
  });
});

test('without the TEMPORARY privilege, verify prints the statement that grants it', async () => {
  const ownerUrl = await createDatabase();
  const [database, user] = [getDatabaseName(ownerUrl), `user_${randomBytes(6).toString('hex')}`];
  await runQuery(
    ownerUrl,
    `create role ${user} login; create schema gatebook authorization ${user};
     revoke temporary on database ${database} from public`,
  );
  const ledger = await startLedger({ GATEBOOK_DATABASE_URL: ownerUrl.replace('gatebook@', `${user}@`) });
  const statement = `GRANT TEMPORARY ON DATABASE ${database} TO ${user}`;
  const expectedResult = { code: 2, stderr: expect.stringContaining(statement) };
  expect(await ledger.runCli(['verify'])).toMatchObject(expectedResult);
  await ledger.stop();
  expect(await ledger.runCli(['verify'])).toMatchObject(expectedResult);

  await runQuery(ownerUrl, statement);
  expect((await ledger.runCli(['verify'])).code).toBe(0);
});
