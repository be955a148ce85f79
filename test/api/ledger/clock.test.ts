import { expect, test } from 'vitest';
import { parseConfig } from '../../../dist/src/domain/config/config.js';
import { loadConfigFile } from '../../../dist/src/infrastructure/config/load-config.js';
import { writeTempFile } from '../../support/cli.js';
import { HOUR_MS, START_TIME, startWithClock } from '../../support/clock.js';
import { createCustomEvent } from '../../support/events.js';
import { waitUntilPasses } from '../config/fixtures.js';

test('a record gets its time from the injected clock', async () => {
  const { clock, api } = await startWithClock();
  clock.timeMs += HOUR_MS;
  const [seq] = await api.append(createCustomEvent());
  expect((await api.read('/v1/events/0')).recordedtime).toBe(START_TIME);
  expect((await api.read(`/v1/events/${seq}`)).recordedtime).toBe('2031-03-01T01:00:00.000Z');
});

test('a job becomes overdue one millisecond after its deadline', async () => {
  const { clock, api } = await startWithClock({ file: 'gatebook.yaml', jobs: [{ job: 'nightly', withinMs: HOUR_MS }] });
  clock.timeMs += HOUR_MS;
  expect((await api.read('/v1/jobs')).items).toMatchObject([{ job: 'nightly', status: 'ok' }]);
  clock.timeMs += 1;
  expect((await api.read('/v1/jobs')).items).toMatchObject([{ job: 'nightly', status: 'overdue' }]);
});

test('a sign-in link expires after ten minutes', async () => {
  const { clock, api } = await startWithClock();
  const createToken = async () => (await api.post('/v1/sign-in-links')).body.path.split('=')[1];
  const signIn = async (link) =>
    (await api.request('POST', '/v1/session', { link }, { 'x-gatebook-console': '1' })).status;
  const [firstToken, secondToken] = [await createToken(), await createToken()];
  clock.timeMs += 599_999;
  expect(await signIn(firstToken)).toBe(201);
  clock.timeMs += 1;
  expect(await signIn(secondToken)).toBe(401);
});

test('a new log begins with the ledger, the admin key and then the configuration', async () => {
  const { api } = await startWithClock({
    file: 'gatebook.yaml',
    policies: { refund: { requires: ['review'] } },
    jobs: [{ job: 'nightly', withinMs: HOUR_MS }],
    webhooks: [{ name: 'chat', topics: ['gap'], url: 'http://127.0.0.1:9/', format: 'slack' }],
  });
  const types = (await api.listAll('/v1/events')).map(({ type }) => type);
  expect(types).toEqual([
    'ledger.created',
    'key.created',
    'policy.recorded',
    'jobs.recorded',
    'targets.recorded',
    'config.recorded',
  ]);
});

test('a schedule continues after a run that was recorded while the clock was ahead', async () => {
  const lists = { a: { command: 'echo one' }, b: { command: 'echo one' } };
  const reconciliations = { frequent: { schedule: '* * * * * *', timeZone: 'UTC', lists } };
  const file = writeTempFile('gatebook.yaml', JSON.stringify({ reconciliations }));
  const { clock, api } = await startWithClock(parseConfig(loadConfigFile(file)));
  const countRuns = async () => (await api.listAll('/v1/events?type=reconciliation.ran')).length;
  clock.timeMs += HOUR_MS;
  await waitUntilPasses(async () => expect(await countRuns()).toBe(1));
  clock.timeMs -= HOUR_MS;
  await waitUntilPasses(async () => {
    clock.timeMs += 100;
    expect(await countRuns()).toBeGreaterThanOrEqual(3);
  });
});
