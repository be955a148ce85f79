import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Replies } from '../../src/domain/replies.js';
import { measureLatency, pickIndex } from '../support/latency.js';
import { generateLoad } from '../support/load.js';
import { getPercentile } from '../support/statistics.js';
import { ACCOUNT_COUNT, createBodies, workloads } from '../support/workloads.js';
import { LARGE_ACCOUNT, type BenchmarkLedger } from './ledger.js';

const pickAccountId = (): string => `account-${1 + pickIndex(ACCOUNT_COUNT - 1)}`;

const createPointReads = (ledgerSize: number): Record<string, () => string> => ({
  "An account's audit page": () => `/v1/accounts/${pickAccountId()}/audit`,
  'The same, of 100,000 rows': () => `/v1/accounts/${LARGE_ACCOUNT}/audit?order=desc`,
  'A lookup': () => `/v1/lookup?term=Customer+${1000 + pickIndex(4000)}`,
  'An inclusion proof': () => `/v1/proofs/inclusion?seq=${pickIndex(ledgerSize)}`,
  'Audit rows by status': () => '/v1/audit?status=executed&order=desc',
  'Events of a type': () => '/v1/events?type=gate.blocked&order=desc',
});

const OTHER_PATHS = `
  audit?gap=any audit?gap=self_approved audit?status=rejected audit?drill=true audit?from=2020-01-01&to=2020-02-01 audit?asOf=300000&status=pending
  accounts/account-0/audit?status=pending accounts/account-0/audit?status=rejected approvals proposals/big-5 accounts accounts/account-9
  events?type=fix.verified events?source=nobody events?run=run-9 events?account=account-0&order=desc events?account=account-0&type=fix.verified events?account=account-9&type=gate.blocked
  events?from=2020-01-01&to=2020-02-01 events/9000 proofs/consistency?from=70000 checkpoint overview coverage deliveries
  gates gate-health releases failures?since=1d tasks/quote:5 runs runs?job=job-3 runs/run-9/output jobs publishes?status=uncertain snapshots
  errors errors/E-3 lessons reconciliations reconciliations/articles reconciliations/articles/runs?summary=true`;

async function measurePaths(
  { client }: BenchmarkLedger,
  pathsByLabel: Record<string, () => string>,
  sampleCount: number,
  delayMs = 0,
): Promise<string[][]> {
  const rows = [];
  for (const [label, getPath] of Object.entries(pathsByLabel))
    rows.push(await measureLatency(label, async () => text(await client.download(getPath())), sampleCount, delayMs));
  return rows;
}

export async function measureReads(ledger: BenchmarkLedger): Promise<string[][]> {
  const otherReads = Object.fromEntries(
    OTHER_PATHS.trim()
      .split(/\s+/)
      .map((path) => [path, () => `/v1/${path}`]),
  );
  return [
    ['FIRST PAGE', 'MEDIAN MS', 'P95 MS'],
    ...(await measurePaths(ledger, createPointReads(await ledger.getSize()), 200)),
    ...(await measurePaths(ledger, otherReads, 21)),
    ...(await measurePaths(ledger, { 'Text search for a rare word': () => '/v1/events?q=Zeppelin' }, 3)),
  ];
}

export async function measureReadsUnderLoad(ledger: BenchmarkLedger): Promise<string[][]> {
  const pathsByLabel = createPointReads(await ledger.getSize());
  const abortController = new AbortController();
  const loadPromise = generateLoad(ledger.server, createBodies('gates', 8, 500), abortController.signal);
  // Without a delay between reads, most samples would come from a single gap between appends.
  const rows = await measurePaths(ledger, pathsByLabel, 60, 20);
  abortController.abort();
  await loadPromise;
  return [['DURING FULL-RATE APPENDS', 'MEDIAN MS', 'P95 MS'], ...rows];
}

/** Returns the p99 lag in ms from an append's response until all cursors pass it. No query forces a catch-up. */
export async function measureProjectionLag({ client }: BenchmarkLedger, eventsPerSecond: number): Promise<number> {
  const BATCH_SIZE = 250;
  const DURATION_SECONDS = 5;
  const body = JSON.stringify(Array.from({ length: BATCH_SIZE }, () => ({ ...workloads.gates('')[0], id: undefined })));
  const acknowledgements: { seq: number; atMs: number }[] = [];
  const lagsMs: number[] = [];
  const requests: Promise<unknown>[] = [];
  for (const startMs = performance.now(); performance.now() < startMs + 1000 * DURATION_SECONDS; await sleep(2)) {
    while (requests.length * BATCH_SIZE < (eventsPerSecond * (performance.now() - startMs)) / 1000) {
      const request = client.call<Replies['Receipts']>({ method: 'POST', path: '/v1/events', body });
      requests.push(
        request.then(({ receipts }) =>
          acknowledgements.push({ seq: receipts.at(-1)?.seq ?? 0, atMs: performance.now() }),
        ),
      );
    }
    const { items } = await client.get<Replies['ProjectionPage']>('/v1/projections');
    const minCursor = Math.min(...items.map((projection) => projection.position));
    while ((acknowledgements[0]?.seq ?? Infinity) < minCursor)
      lagsMs.push(performance.now() - (acknowledgements.shift()?.atMs ?? 0));
  }
  await Promise.all(requests);
  return Math.round(getPercentile(lagsMs, 0.99));
}
