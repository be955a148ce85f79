import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createQueryConfig, createRefundCrm } from '../../support/crm.js';
import { createAccountEvent, createExecutionEvent, createProposalEvent } from '../../support/events.js';
import { startLedger } from '../../support/ledger.js';
import { openWebhookReceiver } from '../deliveries/fixtures.js';
import {
  createConfigDirectory,
  createInstance,
  createPolicies,
  getRefundVerdict,
  listVersions,
  reloadConfig,
  waitUntilPasses,
  writeConfig,
} from './fixtures.js';

test('a new instance starts only with a copy of the version in force', async () => {
  const config = { policies: createPolicies(100) };
  const { file } = createConfigDirectory(config);
  const first = await startLedger({ GATEBOOK_CONFIG: file });
  const second = await createInstance(first.createSecondInstanceEnv());
  rmSync(file);
  await expect(second.start()).rejects.toThrow(`${file} does not exist`);

  const copy = createConfigDirectory({ policies: {} });
  second.env.GATEBOOK_CONFIG = copy.file;
  await expect(second.start()).rejects.toThrow(`${copy.file} differs from the version in force`);

  writeConfig(copy.cwd, config);
  await second.start();
  await second.restart();
  expect((await second.read('/v1/status')).config).toMatchObject({ file: copy.file, isApplied: true });
  expect(await listVersions(first)).toHaveLength(1);
});

test('instances that share a file record one version for parallel reloads', async () => {
  const { cwd, file } = createConfigDirectory({ policies: createPolicies(100) });
  const first = await startLedger({ GATEBOOK_CONFIG: file });
  const second = await first.startSecondInstance();
  writeConfig(cwd, { policies: createPolicies(1000) });
  const responses = await Promise.all([first, second, first, second].map((instance) => reloadConfig(instance)));
  expect(responses.map(({ body }) => body.status.problems)).toEqual([[], [], [], []]);
  expect(responses.filter(({ body }) => body.changed)).toHaveLength(1);
  expect(await listVersions(first)).toHaveLength(2);
});

test('an instance with a stale file applies no weaker safeguard, and follows when its file is updated', async () => {
  const { env } = await createRefundCrm();
  using oldReceiver = await openWebhookReceiver();
  using newReceiver = await openWebhookReceiver();
  const oldConfig = { policies: createPolicies(1000), webhooks: [oldReceiver.toTarget(['note'])] };
  const [staleCopy, currentCopy] = [createConfigDirectory(oldConfig), createConfigDirectory(oldConfig)];
  const stale = await startLedger({ ...env, GATEBOOK_CONFIG: staleCopy.file });
  // The first delivery makes this instance the holder of the target's lock.
  await stale.append(createAccountEvent('a'), createProposalEvent('before', 'a'), createExecutionEvent('before'));
  await waitUntilPasses(async () => expect(await stale.listAll('/v1/deliveries')).toEqual([]));
  const current = await stale.startSecondInstance({ ...env, GATEBOOK_CONFIG: currentCopy.file });

  const lookup = createQueryConfig('select id, name from deals where id::text = {{ai:account}}');
  const newConfig = { policies: createPolicies(100), webhooks: [newReceiver.toTarget(['note'])], lookup };
  writeConfig(currentCopy.cwd, newConfig);
  await reloadConfig(current);
  await current.append(createProposalEvent('after', 'a'), createExecutionEvent('after'));

  expect(await stale.get('/v1/lookup?term=a')).toMatchObject({ status: 503, body: { code: 'config-mismatch' } });
  expect(await getRefundVerdict(stale, 500)).toBe('blocked');
  expect(await stale.append(createAccountEvent('b'))).toHaveLength(1);
  expect(await stale.read('/v1/status')).toMatchObject({
    config: { isApplied: false, fileState: 'changed' },
    problems: [{ code: 'config-mismatch', message: expect.stringContaining(staleCopy.file) }],
  });
  expect(await stale.read('/metrics')).toContain('gatebook_config_applied 0');
  expect(await reloadConfig(stale)).toMatchObject({ status: 409, body: { code: 'config-conflict' } });
  await waitUntilPasses(() => expect(newReceiver.requests).toMatchObject([{ data: { proposal: 'after' } }]));
  expect(oldReceiver.requests).toMatchObject([{ data: { proposal: 'before' } }]);

  writeConfig(staleCopy.cwd, newConfig);
  await waitUntilPasses(async () => expect(await stale.read('/metrics')).toContain('gatebook_config_applied 1'));
  expect((await stale.read('/v1/lookup?term=57')).id).toBe('57');
  expect(await getRefundVerdict(stale, 500)).toBe('blocked');

  // An instance that was stopped during a reload cannot revert that reload by starting.
  await stale.stop();
  writeConfig(currentCopy.cwd, { ...newConfig, policies: createPolicies(10) });
  await reloadConfig(current);
  await expect(stale.start()).rejects.toThrow('may be stale');
  expect(await listVersions(current)).toHaveLength(3);
});
