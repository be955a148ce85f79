// Measures one key's appends and approvals, first alone and then while another key sends the most expensive requests.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { formatTable, printLines } from '../src/cli/support/output.js';
import type { Replies } from '../src/domain/replies.js';
import { Gatebook } from '../src/sdk/gatebook.js';
import type { NewEvent } from '../src/sdk/new-event.js';
import { BenchmarkEnvironment, CLI_PATH } from './support/environment.js';
import type { LoadTarget } from './support/load.js';
import { getPercentile } from './support/statistics.js';

const DURATION_MS = 1000 * Number(process.argv[2] ?? 60);
const policies = {
  refund: { rules: [{ name: 'known', check: "account != ''" }] },
  costly: { rules: [{ name: 'due', check: 'facts.invoices.all(invoice, invoice.due > 0)' }] },
};

/** Starts `operation` every 20 ms, whether or not the previous one has ended, so that a stall delays many samples. */
async function measureAtFixedRate(
  label: string,
  durationMs: number,
  operation: () => Promise<unknown>,
): Promise<string[]> {
  const samples: Promise<number>[] = [];
  for (const endMs = performance.now() + durationMs; performance.now() < endMs; await sleep(20)) {
    const startMs = performance.now();
    samples.push(
      operation().then(
        () => performance.now() - startMs,
        () => Infinity,
      ),
    );
  }
  const samplesMs = await Promise.all(samples);
  const failureCount = samplesMs.filter((sampleMs) => sampleMs === Infinity).length;
  return [
    label,
    ...[0.5, 0.99, 1].map((fraction) => getPercentile(samplesMs, fraction).toFixed(0)),
    String(failureCount),
  ];
}

await BenchmarkEnvironment.run(async (environment) => {
  const env = { GATEBOOK_CONFIG: join(environment.directory, 'gatebook.yaml') };
  writeFileSync(env.GATEBOOK_CONFIG, JSON.stringify({ policies }));
  const server = await environment.startServer('isolation', ['--max-old-space-size=512', CLI_PATH, 'serve'], env);
  const admin = new Gatebook(server);
  const createTarget = async (name: string, ...roles: string[]): Promise<LoadTarget> => ({
    url: server.url,
    key: (await admin.post<Replies['NewKey']>('/v1/keys', { name, roles })).key,
  });
  const agent = new Gatebook({ ...(await createTarget('agent', 'writer')), retryForMs: 0 });
  const approver = new Gatebook({ ...(await createTarget('approver', 'approver')), retryForMs: 0 });
  await admin.append({ type: 'account.recorded', account: 'nimbus', data: { name: 'Nimbus' } });
  const proposalCount = Math.ceil((DURATION_MS * 1.2) / 20);
  await agent.append(
    Array.from({ length: proposalCount }, (_, index): NewEvent => ({
      type: 'proposal.made',
      account: 'nimbus',
      data: { proposal: `p-${index}`, action: 'refund' },
    })),
  );

  let decisionCount = 0;
  const measureBoth = (label: string, durationMs: number): Promise<string[][]> =>
    Promise.all([
      measureAtFixedRate(`An append, ${label}`, durationMs, () =>
        agent.post('/v1/events', { type: 'custom.note', data: {} }),
      ),
      measureAtFixedRate(`An approval, ${label}`, durationMs, () => approver.decide(`p-${decisionCount++}`, 'approve')),
    ]);
  const rows = await measureBoth('alone', DURATION_MS / 10);
  const workerData = await createTarget('heavy', 'writer', 'registrar', 'auditor');
  const worker = new Worker(new URL('isolation/heavy-client.js', import.meta.url), { workerData });
  const responseCounts = new Map<string, number>();
  worker.on('message', (response: string) => responseCounts.set(response, (responseCounts.get(response) ?? 0) + 1));
  rows.push(...(await measureBoth('beside the other key', DURATION_MS)));
  await worker.terminate();

  const peakKiB = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, 'utf8'))?.[1]);
  printLines([
    ...formatTable([['', 'MEDIAN MS', 'P99 MS', 'MAX MS', 'FAILED'], ...rows]),
    '',
    ...formatTable([['THE OTHER KEY: STATUS', 'COUNT'], ...responseCounts]),
    '',
    `Readiness: ${(await fetch(`${server.url}/health/ready`)).status}. Peak memory of the service: ${(peakKiB / 1024).toFixed(0)} MiB.`,
  ]);
});
