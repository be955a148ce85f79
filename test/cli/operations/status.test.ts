import { expect, test } from 'vitest';
import { createConfigDirectory, createPolicies, writeConfig } from '../../api/config/fixtures.js';
import { startLedger } from '../../support/ledger.js';
import { expectExit } from '../../support/recovery.js';

test('status reports a changed file, and reload applies it unless it is invalid', async () => {
  const { cwd, file } = createConfigDirectory({ policies: createPolicies(100), jobs: { digest: { within: '1d' } } });
  const ledger = await startLedger({ GATEBOOK_CONFIG: file });
  const report = `^Service +${ledger.url} .*\nLedger +5 records\nFile +${file} \\(unchanged\\)\nIn force +version \\w{12}, since .*, by gatebook \\(seq 4\\)\nSafeguards +policies.refund, jobs.digest\n$`;
  expectExit(await ledger.runCli(['status']), 0, new RegExp(report));

  writeConfig(cwd, 'jobs: {}\npolices: {}');
  expectExit(await ledger.runCli(['reload']), 2, /gatebook.yaml:2: .*Did you mean "policies"/);

  writeConfig(cwd, { policies: createPolicies(100) });
  expect(await ledger.runCli(['status', '--json'])).toMatchObject({
    code: 1,
    json: { config: { file, fileState: 'changed' }, problems: [{ code: 'config-changed' }] },
  });
  expectExit(
    await ledger.runCli(['reload']),
    0,
    /^Applied the configuration.\nRemoved safeguards: jobs.digest\n[^]*by admin/,
  );
  expect(await ledger.runCli(['reload', '--json'])).toMatchObject({ code: 0, json: { changed: false, removed: [] } });
});
