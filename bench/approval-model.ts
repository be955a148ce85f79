// Runs the model-based test of the approval protocol. Exits with code 1 after a finding, or if a case was not reached.
import { parseArgs } from 'node:util';
import { listMissingCoverage } from '../test/support/approval-model/coverage.js';
import { runModel } from '../test/support/approval-model/model-run.js';
import { BenchmarkEnvironment } from './support/environment.js';

const { values: options } = parseArgs({
  options: {
    histories: { type: 'string', default: '10000' },
    'batch-size': { type: 'string', default: '250' },
    seed: { type: 'string', default: '1' },
  },
});

await BenchmarkEnvironment.run(async (environment) => {
  await environment.query('create database model');
  const report = await runModel({
    seed: Number(options.seed),
    historyCount: Number(options.histories),
    batchSize: Number(options['batch-size']),
    databaseUrl: environment.getDatabaseUrl('model'),
    packageDirectory: process.cwd(),
  });
  const { historyCount, requestCount, webhookCount, coverage, finding } = report;
  for (const name of Object.keys(coverage).sort()) console.log(`${String(coverage[name]).padStart(8)}  ${name}`);
  console.log(`\n${historyCount} histories, ${requestCount} requests, ${webhookCount} webhooks`);
  const missingCoverage = listMissingCoverage(report);
  const failure = finding?.text ?? (missingCoverage.length > 0 && `Not reached: ${missingCoverage.join(', ')}.`);
  console.log(failure || 'The service agreed with the model.');
  if (failure) process.exitCode = 1;
});
