import { expect, test } from 'vitest';
import { ApiClient, useSharedLedger } from '../../support/ledger.js';

const ledger = useSharedLedger();

test.concurrent.each([
  [['audti'], {}, /Did you mean audit/],
  [['projections', 'rebuild', 'nothing'], {}, /one of accounts, .*audit-row/],
  [['projections', 'status'], { GATEBOOK_KEY: 'wrong' }, /unknown or has been revoked/],
])('%j with the environment %j exits 2 and reports the cause', async (args, env, expectedMessage) => {
  expect(await ledger.runCli(args, { env })).toMatchObject({ code: 2, stderr: expect.stringMatching(expectedMessage) });
});

test('an API key is valid and listed from keys create until keys revoke, across a rotation of the admin key', async () => {
  const { stdout: agentKey } = await ledger.runCli(['keys', 'create', 'agent', 'writer,auditor']);
  const agent = new ApiClient(ledger.url, agentKey.trim());
  expect((await agent.get('/v1/events')).status).toBe(200);
  expect((await ledger.runCli(['keys', 'list'])).stdout).toMatch(/^agent +writer,auditor/m);
  ledger.key = (await ledger.runCli(['keys', 'rotate', 'admin'])).stdout.trim();
  await ledger.runCli(['keys', 'revoke', 'agent']);
  expect((await agent.get('/v1/events')).status).toBe(401);
});

// This test stops the shared service, so it is the last one.
test('a command exits 2 if the service is down, and --json prints the code "unreachable"', async () => {
  await ledger.stop();
  expect(await ledger.runCli(['audit', 'nimbus', '--json'], { env: { GATEBOOK_URL: ledger.url } })).toMatchObject({
    code: 2,
    json: { code: 'unreachable' },
  });
});
