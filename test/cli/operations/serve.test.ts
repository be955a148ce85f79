import { spawnSync } from 'node:child_process';
import { chownSync, cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { combineOutput, createTempDirectory, runCli, writeTempFile } from '../../support/cli.js';
import {
  EMBEDDED_DATABASE_ENV,
  getPidFilePath,
  appendUntilInterrupted,
  listStoredIds,
} from '../../support/embedded-database.js';
import { createCustomEvent } from '../../support/events.js';
import { createDatabase, startLedger, TestLedger, useSharedLedger } from '../../support/ledger.js';

const NOBODY_ID = 65534;

/** Runs `gatebook serve`, asserts that it exits with code 2, and returns its output. */
async function runFailingServe(env) {
  const defaultEnv = { GATEBOOK_DATA_DIR: createTempDirectory(), GATEBOOK_PORT: '0' };
  const { code, output } = combineOutput(await runCli(['serve'], { env: { ...defaultEnv, ...env } }));
  expect(code).toBe(2);
  return output;
}

/** Copies `source` as hard links, which is much faster, or as files if `target` is on another file system. */
function linkOrCopy(source, target) {
  if (spawnSync('cp', ['-al', source, target]).status === 0) return;
  rmSync(target, { recursive: true, force: true });
  cpSync(source, target, { recursive: true });
}

describe('with the embedded database', () => {
  test('serve works in a long path with special characters, ignores PG* variables and stops cleanly under load', async () => {
    const ledger = await startLedger({
      ...EMBEDDED_DATABASE_ENV,
      GATEBOOK_DATA_DIR: join(createTempDirectory(), `it's "a" $directory, ${'long'.repeat(40)}`, '数据'),
      PGPORT: '1',
      PGREPLICATION: 'true',
      PGSSLNEGOTIATION: 'direct',
      PGDATABASE: 'x',
      PGSSLMODE: 'require',
      PGOPTIONS: '-c x=y',
    });
    const acknowledgedIds = await appendUntilInterrupted(ledger, async () =>
      expect((await ledger.stop()).code).toBe(0),
    );
    expect(existsSync(getPidFilePath(ledger))).toBe(false);
    await ledger.start();
    const compareIds = (left, right) => left.localeCompare(right);
    expect((await listStoredIds(ledger)).toSorted(compareIds)).toEqual(acknowledgedIds.toSorted(compareIds));
  });

  test("serve prints an install command if the data's PostgreSQL version is not installed", async () => {
    const dataDirectory = createTempDirectory();
    mkdirSync(join(dataDirectory, 'postgres/data'), { recursive: true });
    writeFileSync(join(dataDirectory, 'postgres/data/PG_VERSION'), '99\n');
    const { stderr } = await runCli(['serve'], { env: { GATEBOOK_DATA_DIR: dataDirectory, GATEBOOK_PORT: '0' } });
    expect(stderr).toContain('apt-get install postgresql-99');
  });

  test.runIf(process.getuid() === 0)('serve also runs as an unprivileged user', async () => {
    const homeDirectory = mkdtempSync(join(tmpdir(), 'gatebook-user-'));
    onTestFinished(() => rmSync(homeDirectory, { recursive: true, force: true }));
    for (const name of ['dist', 'migrations', 'node_modules', 'package.json'])
      linkOrCopy(name, join(homeDirectory, name));
    linkOrCopy(process.execPath, join(homeDirectory, 'node'));
    // conda-forge's Node.js loads its shared libraries from a path relative to the executable.
    const LD_LIBRARY_PATH = process.config.variables.node_shared ? join(process.execPath, '../../lib') : undefined;
    chownSync(homeDirectory, NOBODY_ID, NOBODY_ID);

    const ledger = new TestLedger();
    onTestFinished(() => ledger.stop());
    ledger.env = { GATEBOOK_DATA_DIR: join(homeDirectory, 'data'), GATEBOOK_PORT: '0', LD_LIBRARY_PATH };
    await ledger.start([], {
      uid: NOBODY_ID,
      gid: NOBODY_ID,
      cwd: homeDirectory,
      node: join(homeDirectory, 'node'),
      program: join(homeDirectory, 'dist/bin/cli/gatebook.cjs'),
    });
    expect(await ledger.append(createCustomEvent())).toHaveLength(1);
    expect((await ledger.stop()).code).toBe(0);
  });
});

describe('serve exits with code 2 and reports the cause', () => {
  test.each([
    [{ GATEBOOK_ADMIN_KEY: 'short' }, /GATEBOOK_ADMIN_KEY must be 32/],
    [{ GATEBOOK_PORT: 'http' }, /GATEBOOK_PORT/],
    [{ GATEBOOK_CONFIG: 'absent.yaml' }, /absent.yaml does not exist/],
  ])('if the environment has %j', async (env, errorPattern) => {
    expect(await runFailingServe(env)).toMatch(errorPattern);
  });

  test('if the configuration has an unknown key', async () => {
    const GATEBOOK_CONFIG = writeTempFile('gatebook.yaml', 'policies:\n  refund:\n    require: [review]\n');
    expect(await runFailingServe({ GATEBOOK_CONFIG })).toMatch(/gatebook.yaml:3: .*Did you mean "requires"/);
  });

  test('if the database is unavailable, without printing the password', async () => {
    const GATEBOOK_DATABASE_URL = `postgres://me:hunter2@/x?host=${createTempDirectory()}`;
    const output = await runFailingServe({ GATEBOOK_DATABASE_URL });
    expect(output).toContain('PostgreSQL is not available');
    expect(output).not.toContain('hunter2');
  });

  test("if the database's encoding is not UTF-8", async () => {
    const GATEBOOK_DATABASE_URL = await createDatabase('encoding LATIN1 template template0');
    expect(await runFailingServe({ GATEBOOK_DATABASE_URL })).toMatch(/LATIN1/);
  });
});

describe('with a database server', () => {
  const ledger = useSharedLedger();
  // Linux routes all of 127.0.0.0/8 to loopback, so 127.0.0.2 shows whether the service listens on every address.
  const isLinux = process.platform === 'linux';
  const fetchFromSecondAddress = ({ url }) => fetch(`http://127.0.0.2:${new URL(url).port}/openapi.json`);

  test.runIf(isLinux)('serve listens only on 127.0.0.1 by default', async () => {
    await expect(fetchFromSecondAddress(ledger)).rejects.toMatchObject({ cause: { code: 'ECONNREFUSED' } });
  });

  test.runIf(isLinux)('serve listens on the address in GATEBOOK_HOST', async () => {
    const response = await fetchFromSecondAddress(await startLedger({ GATEBOOK_HOST: '127.0.0.2' }));
    expect(response.status).toBe(200);
  });

  test('serve fails if the port is in use', async () => {
    expect(await runFailingServe({ GATEBOOK_PORT: new URL(ledger.url).port })).toMatch(/the port is in use/);
  });

  test('serve fails if a newer version has migrated the database', async () => {
    await ledger.stop();
    await ledger.sql(`insert into migrations (name, run_on) values ('999_future', now())`);
    expect(await runFailingServe(ledger.env)).toMatch(/A newer Gatebook/);
  });
});
