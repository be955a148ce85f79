import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { Gatebook } from '../../../src/sdk/gatebook.js';
import { createTempDirectory } from '../../support/cli.js';
import { ApiClient, createDatabase, useSharedLedger } from '../../support/ledger.js';
import { createWorkspace } from '../../support/workspace.js';

const ledger = useSharedLedger();
const GATEBOOK = `"${process.execPath}" "${resolve('dist/bin/cli/gatebook.cjs')}"`;
/** Saves the child's environment, and the result of a command that requires the admin role. */
const PROBE_COMMAND = `env > env.txt; ${GATEBOOK} keys list > keys.txt 2>&1; echo one`;
const readText = (directory, name) => readFileSync(join(directory, name), 'utf8');

function expectNoCredentials(directory) {
  expect(readText(directory, 'keys.txt')).toContain('GATEBOOK_KEY is empty');
  for (const secret of [ledger.key, ledger.env.GATEBOOK_DATABASE_URL])
    expect(readText(directory, 'env.txt')).not.toContain(secret);
}

test.each([
  ['GATEBOOK_KEY', 'status'],
  ['GATEBOOK_ADMIN_KEY', 'status'],
  ['GATEBOOK_URL', 'status'],
  ['GATEBOOK_DATA_DIR', 'status'],
  ['GATEBOOK_CONFIG', 'check'],
  ['GATEBOOK_EVENTSTORE_STREAM', 'serve'],
  ['GATEBOOK_SIGNING_KEY_FILE', 'serve'],
])('an empty %s is an error', async (name, command) => {
  const env = { XDG_DATA_HOME: createTempDirectory(), [name]: '' };
  expect(await ledger.runCli([command], { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`${name} is empty. Set it to`),
  });
});

test('the SDK rejects an empty GATEBOOK_URL', () => {
  vi.stubEnv('GATEBOOK_URL', '');
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(() => new Gatebook({ key: 'any', flushOnStart: false })).toThrow('GATEBOOK_URL');
});

test("a gate's script has no credential, and can still count failures", async () => {
  const { cwd } = createWorkspace(ledger, [{ name: 'probe', run: `${PROBE_COMMAND}; ${GATEBOOK} failures` }]);
  const env = { GATEBOOK_KEY: ledger.key, GATEBOOK_ADMIN_KEY: ledger.key };
  const runGates = () => ledger.runCli(['gate', 'run', '--task', 't:1'], { cwd, env });
  expect((await runGates()).code).toBe(0);
  expectNoCredentials(cwd);
  await ledger.append({ type: 'call.recorded', data: { action: 'send', status: 'failed' } });
  const { code, stdout, stderr } = await runGates();
  expect([code, stdout + stderr]).toEqual([1, expect.stringContaining('1 failure in the last')]);
});

test("the proxy for a gate's script forwards no other request", async () => {
  const run = `GATEBOOK_URL=$GATEBOOK_FAILURES_URL GATEBOOK_KEY=any ${GATEBOOK} keys list > keys.txt 2>&1`;
  const { cwd, runGates } = createWorkspace(ledger, [{ name: 'probe', run }]);
  expect((await runGates('t:2')).code).toBe(1);
  expect(readText(cwd, 'keys.txt')).toContain('404');
});

test("a list's command has no credential and no webhook secret, and can use a key of its own", async () => {
  const { key } = await ledger.createClient('list-reader', 'auditor');
  const lists = {
    a: { command: PROBE_COMMAND },
    b: { command: `GATEBOOK_KEY=$READER_KEY ${GATEBOOK} lessons > /dev/null && echo one` },
  };
  const webhooks = [{ name: 'ops', url: '${HOOK_URL}' }];
  const { cwd } = createWorkspace(ledger, undefined, {
    'gatebook.yaml': stringify({ webhooks, reconciliations: { probe: { lists } } }),
  });
  const env = { READER_KEY: key, HOOK_URL: 'webhook-secret', GATEBOOK_ADMIN_KEY: ledger.key };
  expect((await ledger.runCli(['reconcile', 'probe'], { cwd, env })).code).toBe(0);
  expectNoCredentials(cwd);
  expect(readText(cwd, 'env.txt')).not.toContain('webhook-secret');
});

test("a traced command logs with its caller's key, and has none of the service's secrets", async () => {
  const { key } = await ledger.createClient('job', 'writer');
  for (const [env, authid] of [
    [{}, 'admin'],
    [{ GATEBOOK_KEY: key, GATEBOOK_ADMIN_KEY: ledger.key }, 'job'],
  ]) {
    const cwd = createTempDirectory();
    const command = ['sh', '-c', `env > env.txt; ${GATEBOOK} log send mail ok`];
    expect((await ledger.runCli(['run', 'mail', '--', ...command], { cwd, env })).code).toBe(0);
    expect((await ledger.listAll('/v1/events?type=call.recorded')).at(-1)).toMatchObject({
      authid,
      run: expect.any(String),
    });
    for (const secret of [ledger.key, ledger.env.GATEBOOK_DATABASE_URL])
      expect(readText(cwd, 'env.txt')).not.toContain(secret);
  }
});

test('serve writes no sign-in link to a pipe', () => {
  const { stdout, stderr } = ledger.process.output;
  expect(stdout + stderr).not.toContain('#link=');
});

// The options of `script`, which provides the terminal, are those of util-linux.
test.runIf(process.platform === 'linux')('serve prints a working sign-in link to a terminal', async () => {
  const env = {
    PATH: process.env.PATH,
    GATEBOOK_DATA_DIR: createTempDirectory(),
    GATEBOOK_DATABASE_URL: await createDatabase(),
    GATEBOOK_PORT: '0',
  };
  const child = spawn('script', ['-qec', `exec ${GATEBOOK} serve`, '/dev/null'], { env, cwd: createTempDirectory() });
  const closed = once(child, 'close');
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  try {
    const [, url, link] = await vi.waitUntil(() => /(http\S+)\/#link=(\S+)\s/.exec(output), { timeout: 25_000 });
    const headers = { 'x-gatebook-console': '1' };
    expect((await new ApiClient(url, '').request('POST', '/v1/session', { link }, headers)).status).toBe(201);
  } finally {
    child.stdin.write('\x03');
    await closed;
  }
});
