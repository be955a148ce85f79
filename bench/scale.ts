// Measures appends, reads, console pages and CLI commands on the embedded database, at 1 and 10 million events.
import { parseArgs } from 'node:util';
import { formatTable, printLines } from '../src/cli/support/output.js';
import { measureCommands } from './scale/commands.js';
import { measureConsole } from './scale/console.js';
import { BenchmarkLedger } from './scale/ledger.js';
import { measureProjectionLag, measureReads, measureReadsUnderLoad } from './scale/reads.js';
import { readPeakMemoryMb } from './support/command.js';
import { BenchmarkEnvironment, waitForProjections } from './support/environment.js';
import { generateLoad } from './support/load.js';
import { createBodies } from './support/workloads.js';

const { values: options } = parseArgs({
  options: {
    sizes: { type: 'string', default: '1000000,10000000' },
    only: { type: 'string', default: 'appends,reads,console,commands' },
  },
});

await BenchmarkEnvironment.run(async (environment) => {
  const ledger = new BenchmarkLedger(environment);
  await ledger.start();
  /** The first 5 s are reported separately: after a start, each index page costs a read and a full-page WAL write. */
  const measureAppendRates = async (): Promise<{ initial: number; sustained: number }> => {
    const bodies = createBodies('gates', 8, 500);
    const measureRate = async (seconds: number): Promise<number> => {
      const startMs = performance.now();
      const eventCount = 500 * (await generateLoad(ledger.server, bodies, seconds));
      await waitForProjections(ledger.server);
      return Math.round((1000 * eventCount) / (performance.now() - startMs));
    };
    return { initial: await measureRate(5), sustained: await measureRate(10) };
  };
  const formatRates = ({ initial, sustained }: { initial: number; sustained: number }): string =>
    `${initial} events/s for the first 5 s, ${sustained} for the next 10`;
  const isEnabled = (section: string): boolean => options.only.split(',').includes(section);
  if (isEnabled('appends')) printLines([`Empty: ${formatRates(await measureAppendRates())}`]);

  for (const size of options.sizes.split(',').map(Number)) {
    await ledger.growTo(size);
    printLines([
      '',
      `== ${await ledger.getSize()} events, ${await ledger.getBytesPerEvent()} bytes each. Peak so far: ${readPeakMemoryMb(ledger.server.pid).toFixed(0)} MB`,
    ]);
    if (isEnabled('reads')) printLines(formatTable(await measureReads(ledger)));
    if (isEnabled('console')) printLines(['', ...formatTable(await measureConsole(ledger))]);
    if (isEnabled('commands')) printLines(['', ...formatTable(await measureCommands(ledger))]);
    if (!isEnabled('appends')) continue;
    const rates = await measureAppendRates();
    printLines([
      '',
      `Appends: ${formatRates(rates)}. Projection lag at half that, p99: ${await measureProjectionLag(ledger, rates.sustained / 2)} ms`,
    ]);
    printLines(formatTable(await measureReadsUnderLoad(ledger)));
    printLines([`Peak since the restart: ${readPeakMemoryMb(ledger.server.pid).toFixed(0)} MB`]);
  }
});
