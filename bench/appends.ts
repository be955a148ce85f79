// Measures durable appends per second over HTTP for Gatebook, Emmett and a plain INSERT, on one PostgreSQL server.
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { formatTable, printLines } from '../src/cli/support/output.js';
import { Gatebook } from '../src/sdk/gatebook.js';
import { EventStoreMock } from '../test/support/eventstore-mock/index.js';
import { BenchmarkEnvironment, CLI_PATH, waitForProjections, type BenchmarkServer } from './support/environment.js';
import { generateLoad } from './support/load.js';
import { getMedian } from './support/statistics.js';
import { createAccounts, createBodies, type Workload } from './support/workloads.js';

const { values: options } = parseArgs({
  options: {
    seconds: { type: 'string', default: '3' },
    /** Warm-up seconds per target with one client. V8 needs this long to optimize code that runs once per request. */
    warmup: { type: 'string', default: '10' },
    only: { type: 'string' },
    rounds: { type: 'string', default: '3' },
    workload: { type: 'string', default: 'gates' },
    /** The path of another build's CLI, to compare with this build. */
    against: { type: 'string' },
    /** Adds a Gatebook target whose system of record is a mock EventStoreDB server that runs in this process. */
    eventstore: { type: 'boolean' },
  },
});

const SCENARIOS = [
  { name: '1 client', clientCount: 1, batchSize: 1 },
  { name: '64 clients', clientCount: 64, batchSize: 1 },
  { name: '8 clients × 500 events', clientCount: 8, batchSize: 500 },
];
const PEER_PATH = fileURLToPath(new URL('support/peer.js', import.meta.url));

interface BenchmarkTarget {
  name: string;
  server: BenchmarkServer;
  table: string;
}

await BenchmarkEnvironment.run(async (environment) => {
  const startLedger = async (name: string, cliPath: string, settings = {}): Promise<BenchmarkTarget> => {
    const server = await environment.startServer(name.toLowerCase(), [cliPath, 'serve'], settings);
    await new Gatebook(server).post('/v1/accounts', { items: createAccounts() });
    return { name, server, table: 'gatebook.events' };
  };
  const mockEventStore = options.eventstore ? await EventStoreMock.start() : undefined;
  const targets = [
    await startLedger('Gatebook', CLI_PATH),
    { name: 'Emmett', server: await environment.startServer('emmett', [PEER_PATH, 'emmett']), table: 'emt_messages' },
    { name: 'INSERT', server: await environment.startServer('plain', [PEER_PATH, 'plain']), table: 'events' },
    ...(options.against === undefined ? [] : [await startLedger('Other', options.against)]),
    ...(mockEventStore ? [await startLedger('Store', CLI_PATH, { GATEBOOK_EVENTSTORE_URL: mockEventStore.url })] : []),
  ];
  const names = targets.map(({ name }) => name);

  const rows: (string | number)[][] = [];
  for (const { name, clientCount, batchSize } of SCENARIOS.filter((scenario) =>
    scenario.name.startsWith(options.only ?? ''),
  )) {
    const bodies = createBodies(options.workload as Workload, clientCount, batchSize);
    const measureRate = async ({ server, table: tableName }: BenchmarkTarget, seconds: number): Promise<number> => {
      const countRows = async (): Promise<number> =>
        Number((await environment.query(`select count(*) from ${tableName}`, server.database))[0]?.count);
      const initialRowCount = await countRows();
      await environment.query('checkpoint');
      const startMs = performance.now();
      const eventCount = (await generateLoad(server, bodies, seconds)) * batchSize;
      if (tableName === 'gatebook.events') await waitForProjections(server);
      const rate = eventCount / ((performance.now() - startMs) / 1000);
      if ((await countRows()) !== initialRowCount + eventCount)
        throw new Error(
          `Expected ${initialRowCount + eventCount} rows in ${tableName} of database ${server.database}.`,
        );
      return rate;
    };

    // Targets are interleaved, so that the rates in one round share the same noise. The first pass is a warm-up.
    for (const target of targets) await measureRate(target, clientCount === 1 ? Number(options.warmup) : 2);
    const rounds: number[][] = [];
    while (rounds.length < Number(options.rounds)) {
      const rates: number[] = [];
      // Every other round runs in reverse, so that no target always inherits the background work of the same one.
      const order = rounds.length % 2 === 0 ? targets : targets.toReversed();
      for (const target of order) rates[targets.indexOf(target)] = await measureRate(target, Number(options.seconds));
      rounds.push(rates);
    }
    const computeMedian = (selectValue: (rates: number[]) => number): number => getMedian(rounds.map(selectValue));
    const formatRatio = (peerIndex: number): string =>
      `${computeMedian((rates) => Number(rates[0]) / Number(rates[peerIndex])).toFixed(2)}×`;
    rows.push([
      name,
      ...targets.map((_, index) => Math.round(computeMedian((rates) => Number(rates[index])))),
      ...names.slice(1).map((_, index) => formatRatio(index + 1)),
    ]);
  }
  await mockEventStore?.stop();
  printLines(
    formatTable([[`${options.workload}, events/s`, ...names, ...names.slice(1).map((name) => `vs ${name}`)], ...rows]),
  );
});
