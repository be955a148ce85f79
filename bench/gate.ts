// Measures account lookup latency, and the latency that policies add to a proposal, over HTTP.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { parse } from 'yaml';
import { formatTable, printLines } from '../src/cli/support/output.js';
import { Refusal } from '../src/sdk/errors.js';
import { Gatebook } from '../src/sdk/gatebook.js';
import { BenchmarkEnvironment, CLI_PATH, waitForProjections, type BenchmarkServer } from './support/environment.js';
import { measureLatency, pickIndex } from './support/latency.js';
import { generateLoad, ID_PLACEHOLDER } from './support/load.js';
import { getMedian } from './support/statistics.js';

const { values: options } = parseArgs({ options: { accounts: { type: 'string', default: '1000000' } } });
const accountCount = Number(options.accounts);

const SYLLABLES =
  'an ar be bo chen da el fa gar ha in jo ka lee ma mi na ol pa qui ra sa son ta ur va wen xi yo zu'.split(' ');
const INDUSTRIES = ['Labs', 'Foods', 'Works', 'Health', 'Freight', 'Media', 'Schools', 'Energy', 'Retail'];
const generateWord = (syllableCount: number): string =>
  Array.from({ length: syllableCount }, () => SYLLABLES[pickIndex(SYLLABLES.length)]).join('');
const names = Array.from(
  { length: accountCount },
  () => `${generateWord(2)} ${generateWord(3)} ${INDUSTRIES[pickIndex(INDUSTRIES.length)] ?? ''}`,
);
const pickName = (): string => names[pickIndex(accountCount)] ?? '';

/** Returns a function that looks up one term. A 4xx rejection (no match, or several) counts as a completed lookup. */
function createLookup(server: BenchmarkServer, getTerm: () => string): () => Promise<unknown> {
  const gatebook = new Gatebook(server);
  return () =>
    gatebook
      .lookUp(getTerm())
      .catch((error: unknown) => (error instanceof Refusal && error.problem.status < 500) || Promise.reject(error));
}

await BenchmarkEnvironment.run(async (environment) => {
  const startWithConfig = (name: string, config: object): Promise<BenchmarkServer> => {
    const configPath = join(environment.directory, `${name}.yaml`);
    writeFileSync(configPath, JSON.stringify(config));
    return environment.startServer(name, [CLI_PATH, 'serve'], { GATEBOOK_CONFIG: configPath });
  };

  const { policies } = parse(readFileSync('examples/refund-desk/gatebook.yaml', 'utf8')) as { policies: object };
  const servers = [await startWithConfig('baseline', {}), await startWithConfig('policies', { policies })];
  const facts = { consumed_percent: '57', certificates: '0', outage_days: '0' };
  for (const server of servers)
    await new Gatebook(server).post('/v1/accounts', { items: [{ id: 'a', name: 'A', facts }] });
  const body = JSON.stringify({
    type: 'proposal.made',
    account: 'a',
    data: { proposal: ID_PLACEHOLDER, action: 'issue_refund', arguments: { amount: 900 } },
  });
  const rounds: number[][] = [];
  while (rounds.length < 6) {
    const latenciesMs: number[] = [];
    for (const server of servers) latenciesMs.push(1000 / (await generateLoad(server, [[body]], 1)));
    rounds.push(latenciesMs);
  }
  const formatMedian = (selectValue: (round: number[]) => number): string =>
    getMedian(rounds.slice(1).map(selectValue)).toFixed(2);
  const baselineMs = formatMedian(([withoutPolicies = 0]) => withoutPolicies);
  const overheadMs = formatMedian(([withoutPolicies = 0, withPolicies = 0]) => withPolicies - withoutPolicies);
  console.log(`A proposal takes ${baselineMs} ms, and five rules add ${overheadMs} ms.\n`);

  const ledger = await environment.startServer('ledger', [CLI_PATH, 'serve']);
  const startMs = performance.now();
  for (let offset = 0; offset < accountCount; offset += 5000) {
    const items = names.slice(offset, offset + 5000).map((name, index) => ({ id: `account-${offset + index}`, name }));
    await new Gatebook(ledger).post('/v1/accounts', { items });
  }
  await waitForProjections(ledger);
  console.log(
    `${accountCount.toLocaleString('en-US')} accounts were recorded and indexed in ${Math.round((performance.now() - startMs) / 1000)} s.\n`,
  );

  const termsByLabel = {
    'a whole name': () => pickName().toUpperCase(),
    'a name without its last word': () => pickName().replace(/ \w+$/, ''),
    'one word of a name': () => pickName().split(' ')[1] ?? '',
    'a word that many share': () => INDUSTRIES[pickIndex(INDUSTRIES.length)] ?? '',
    'a name that nobody has': () => `${generateWord(3)} ${generateWord(3)}`,
  };
  const rows = [['lookup', 'median ms', 'p95 ms']];
  for (const [label, getTerm] of Object.entries(termsByLabel))
    rows.push(await measureLatency(label, createLookup(ledger, getTerm)));

  await environment.query(`create table deals as select id, name from unnest(string_to_array('${names.join(',')}', ',')) with ordinality as d (name, id);
                   create extension pg_trgm; create index on deals using gin (name gin_trgm_ops); analyze deals`);
  const statement = `select id, name from deals where name ilike '%' || {{ai:account}} || '%'`;
  const sqlLookupServer = await startWithConfig('pinned', {
    lookup: { database: environment.getDatabaseUrl('postgres'), statement },
  });
  rows.push(
    await measureLatency(
      'pinned, with a trigram index, and recorded',
      createLookup(sqlLookupServer, () => pickName().replace(/ \w+$/, '')),
    ),
  );
  printLines(formatTable(rows));
});
