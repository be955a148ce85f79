import { expect, test } from 'vitest';
import { getCompileCacheDirectory } from '../../support/cli.js';
import { runPayments } from '../../support/fault-injection/payment-run.js';

test('killed workers and instances never pay twice, and every payment is executed or unknown', async () => {
  const plan = { seed: 1, paymentCount: 60, workerCount: 4, instanceKillCount: 1 };
  const report = await runPayments({ ...plan, compileCacheDirectory: getCompileCacheDirectory('serve') });
  expect(report).toMatchObject({ findings: [], paidTwiceCount: 0, instanceKillCount: 1 });
  const { executedCount, unknownCounts } = report;
  expect(executedCount + unknownCounts.charged + unknownCounts.notCharged).toBe(60);
  expect(executedCount).toBeGreaterThan(30);
  expect(unknownCounts.charged).toBeGreaterThan(0);
  expect(report.workerKillCount).toBeGreaterThan(0);
});
