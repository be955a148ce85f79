import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { captureError, createRefund, useRefundLedger } from '../../api/sdk/fixtures.js';
import { generateId } from '../../support/events.js';
import { createWorkspace } from '../../support/workspace.js';
import { createOfflineClient } from '../spool/offline-client.js';

const { ledger, keys, createAgent, readRow } = useRefundLedger();

// The token is built at run time, so that secret scanners do not report this file.
const SECRET_PART = 'Zq8xK2mP';
const TOKEN = `ghp_${SECRET_PART.repeat(5).slice(0, 36)}`;

describe('secrets are masked', () => {
  afterAll(async () => {
    expect(await ledger.sql(`select data from events where data like '%${SECRET_PART}%'`)).toEqual([]);
  });

  test("in a run's recorded output, also across writes, but not in the output that is passed through", async () => {
    const script = 'printf "use %s" "$0"; sleep 0.6; echo "$1 here"; printf "password=hunter22" >&2';
    const args = ['run', 'deploy', '--json', '--', 'sh', '-c', script, TOKEN.slice(0, 20), TOKEN.slice(20)];
    expect((await ledger.runCli(args)).stdout).toBe(`use ${TOKEN} here\n`);
    const [{ run }] = (await ledger.read('/v1/runs?job=deploy')).items;
    const records = await ledger.listAll(`/v1/events?run=${run}&type=run.output`);
    expect(records.map(({ data }) => data.text).join('')).toBe('use [masked] here\npassword=[masked]');
  });

  test('in the spool, for a run and a log message', async () => {
    const { runCli, spoolDirectory } = createOfflineClient(ledger);
    await runCli(['run', 'offline', '--', 'echo', `printed ${TOKEN}`]);
    await runCli(['log', 'fetch', `https://example.com/?token=${TOKEN}&page=2`, 'failed', `rejected ${TOKEN}`]);
    const files = readdirSync(spoolDirectory).filter((name) => name.endsWith('.json'));
    const content = files.map((name) => readFileSync(join(spoolDirectory, name), 'utf8')).join();
    expect(content).not.toContain(SECRET_PART);
    for (const text of ['printed [masked]', 'rejected [masked]', '?token=[masked]&page=2'])
      expect(content).toContain(text);
  });

  test.each([
    // The token spans the end of the first excerpt, at character 8,000.
    [{ run: ['sh', '-c', `printf '%7980s'; cat "$1"; printf '%20000s\\n'; cat "$1"; exit 1`] }, 'key [masked]'],
    [{ lacks: 'ghp_\\w{20}' }, expect.stringContaining('Line 1 has "[masked]"')],
  ])('in the verdict of the gate %j', async (check, expectedReason) => {
    const { cwd } = createWorkspace(ledger, [{ name: 'scan', ...check }], { draft: `key ${TOKEN}\n` });
    const env = { GATEBOOK_CONFIG: join(cwd, 'gatebook.yaml') };
    expect((await ledger.runCli(['gate', 'run', '--task', generateId('quote:t'), 'draft'], { cwd, env })).code).toBe(1);
    const [{ data }] = (await ledger.read('/v1/events?type=gate.blocked&order=desc&limit=1')).items;
    expect(data.reason).toEqual(expectedReason);
    expect(JSON.stringify(data)).not.toContain('ghp_Z');
  });

  test("in a tool's recorded result, which a replay returns, but not in its arguments or the first result", async () => {
    const request = createRefund(50, { arguments: { amount: 50, cardToken: 'tok_visa' } });
    const result = { id: 're_1', client_secret: SECRET_PART, log: `used ${TOKEN}`, receipt: 'x'.repeat(50_000) };
    expect(await createAgent().guard(request, () => result)).toBe(result);
    const maskedResult = { ...result, client_secret: '[masked]', log: 'used [masked]' };
    expect(await readRow(request.id)).toMatchObject({
      gaps: [],
      executed: { arguments: request.arguments, result: maskedResult },
    });
    expect(await createAgent().guard(request, () => expect.unreachable())).toEqual(maskedResult);
  });

  test("in a tool's recorded error, before it is truncated", async () => {
    const request = createRefund(50);
    const error = new Error(`${'.'.repeat(9980)} ${TOKEN}`);
    expect(await captureError(createAgent().guard(request, () => Promise.reject(error)))).toBe(error);
    const [{ data }] = (await ledger.read('/v1/events?type=resolution.failed&order=desc&limit=1')).items;
    expect(data.reason).toBe(`${'.'.repeat(9980)} [masked]`);
  });

  test('in the failure that "execute" records', async () => {
    const { proposal } = await createAgent().propose(createRefund(50));
    await ledger.runCli(['execute', proposal, '--', `./${TOKEN}`], { env: { GATEBOOK_KEY: keys.agent } });
    const [{ data }] = (await ledger.read('/v1/events?type=resolution.failed&order=desc&limit=1')).items;
    expect(data).toMatchObject({ proposal, reason: expect.stringContaining('./[masked]') });
  });
});
