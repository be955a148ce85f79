import { expect, test } from 'vitest';
import { listMissingCoverage } from '../../support/approval-model/coverage.js';
import { runModel } from '../../support/approval-model/model-run.js';
import { createDatabase } from '../../support/ledger.js';

test(
  'random histories of hostile writers, approvers and relays keep all seven invariants',
  { timeout: 240_000 },
  async () => {
    const plan = { seed: 1, historyCount: 300, batchSize: 150 };
    const report = await runModel({ ...plan, databaseUrl: await createDatabase(), packageDirectory: process.cwd() });
    if (report.finding) expect.fail(report.finding.text);
    expect(listMissingCoverage(report)).toEqual([]);
  },
);
