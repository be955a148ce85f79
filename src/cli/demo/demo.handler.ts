import { formatRowLines } from '../audit/audit-row-report.js';
import { formatEntryLines } from '../error-ledger/entry-report.js';
import { formatRunLines } from '../reconciliation/run-report.js';
import { openInBrowser, printResult, type OutputOptions } from '../support/output.js';
import { waitForStopSignal } from '../support/signals.js';
import { withSimulatedMonth } from './month-simulation.js';
import { runImmunityScenario, runReconciliationScenario, runRefundScenario } from './scenarios.js';
import { withTemporaryLedger } from './temporary-ledger.js';

export async function handleDemo({ serve, ...options }: OutputOptions & { serve?: boolean }): Promise<void> {
  if (serve) return serveSampleData(options);
  // Ignores SIGINT and SIGTERM: the demo is short, and must reach the step that deletes its temporary ledger.
  void waitForStopSignal();
  const results = await withTemporaryLedger(async (getClient) => {
    const auditor = await getClient('auditor', 'auditor');
    const refund = await runRefundScenario(getClient, auditor);
    const reconciliation = await runReconciliationScenario(getClient);
    return { refund, reconciliation, error: await runImmunityScenario(getClient, auditor) };
  });

  const { rows, refusal } = results.refund;
  const refundContext = 'Nimbus, an invented customer, asks for a ₹1,20,000 refund.';
  printResult(options, results, () => [
    ...formatHeading('1. Why was this customer given that?', refundContext),
    ...rows.flatMap((row) => [...formatRowLines(row), '']),
    `The agent then makes up an account id, and gets ${refusal.status} ${refusal.code}:`,
    `  ${refusal.detail}`,
    '',
    ...formatHeading('2. What fell through the cracks?', 'The nightly job compares drafts, queue and series.'),
    ...formatRunLines(results.reconciliation),
    '',
    ...formatHeading('3. Will this mistake happen again?', 'An incident is followed to a gate that stops it.'),
    ...formatEntryLines(results.error),
  ]);
}

async function serveSampleData(options: OutputOptions): Promise<void> {
  const stopSignal = waitForStopSignal();
  await withSimulatedMonth(async (service) => {
    const url = service.createSignInLink() ?? service.url;
    printResult(options, { url }, () => [
      'The console has a month of sample data. This single-use link signs you in. Press Ctrl-C to delete the data.',
      url,
    ]);
    await openInBrowser(url, options);
    await stopSignal;
  });
}

function formatHeading(title: string, description: string): string[] {
  return [title, '─'.repeat(title.length), description, ''];
}
