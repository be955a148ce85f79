// Makes guarded payments while workers and instances are killed. Exits with code 1 if it has findings.
import { parseArgs } from 'node:util';
import { runPayments } from '../test/support/fault-injection/payment-run.js';

const { values: options } = parseArgs({
  options: {
    payments: { type: 'string', default: '1000' },
    workers: { type: 'string', default: '16' },
    'instance-kills': { type: 'string', default: '6' },
    seed: { type: 'string', default: '1' },
  },
});

const plan = {
  paymentCount: Number(options.payments),
  workerCount: Number(options.workers),
  instanceKillCount: Number(options['instance-kills']),
  seed: Number(options.seed),
};
const report = await runPayments(plan);
console.log(JSON.stringify({ ...plan, ...report }, null, 1));
if (report.findings.length > 0) process.exitCode = 1;
