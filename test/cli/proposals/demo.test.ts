import { expect, onTestFinished, test, vi } from 'vitest';
import { spawnCli } from '../../support/cli.js';
import { ApiClient } from '../../support/ledger.js';

test("the demo's month of data has a row in each state of the claim protocol", async () => {
  const demo = spawnCli(['demo', '--serve', '--json']);
  onTestFinished(async () => {
    demo.child.kill();
    await demo.exited;
  });
  const url = new URL(JSON.parse(await vi.waitUntil(() => demo.output.stdout, 100_000)).url);
  const client = new ApiClient(url.origin, undefined);
  const { headers } = await client.request(
    'POST',
    '/v1/session',
    { link: url.hash.replace('#link=', '') },
    { 'x-gatebook-console': '1' },
  );
  const cookie = headers.get('set-cookie').split(';')[0];
  await vi.waitFor(async () => {
    const { items } = (await client.request('GET', '/v1/audit?limit=1000', undefined, { cookie })).body;
    const statuses = Object.fromEntries(items.map(({ proposal, status }) => [proposal, status]));
    expect(statuses).toMatchObject({
      'p-1': 'superseded',
      'refund-6': 'expired',
      'refund-14': 'executed',
      'refund-27': 'outcome_unknown',
      'refund-28': 'failed',
      'refund-29': 'outcome_unknown',
      'refund-today': 'executing',
    });
    const unclaimedRows = items.filter(({ status, claims }) => status === 'executed' && claims.length === 0);
    expect(unclaimedRows).toMatchObject([{ gaps: expect.arrayContaining(['executed_without_approval']) }]);
  }, 10_000);
});
