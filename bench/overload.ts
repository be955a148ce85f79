// Sends requests at ten times the service's capacity, regardless of its responses, and reports its peak memory.
import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatTable, printLines } from '../src/cli/support/output.js';
import { Gatebook } from '../src/sdk/gatebook.js';
import { readPeakMemoryMb } from './support/command.js';
import { BenchmarkEnvironment, CLI_PATH } from './support/environment.js';
import { generateLoad } from './support/load.js';
import { createAccounts, createBodies, workloads } from './support/workloads.js';

const DURATION_SECONDS = 10;

await BenchmarkEnvironment.run(async (environment) => {
  const rows: (string | number)[][] = [
    ['EVENTS/REQUEST', 'CAPACITY /S', 'OFFERED /S', 'ACCEPTED /S', 'RESPONSES', 'PEAK MB'],
  ];
  for (const batchSize of [50, 500, 5000]) {
    const server = await environment.startServer(`overload_${batchSize}`, [CLI_PATH, 'serve']);
    await new Gatebook(server).post('/v1/accounts', { items: createAccounts() });
    const capacity = ((await generateLoad(server, createBodies('gates', 8, batchSize), 3)) * batchSize) / 3;
    const body = Buffer.from(
      JSON.stringify(Array.from({ length: batchSize }, () => ({ ...workloads.gates('')[0], id: undefined }))),
    );
    const requestOptions = {
      method: 'POST',
      agent: new Agent({ keepAlive: true, maxSockets: 4000 }),
      headers: { authorization: `Bearer ${server.key}`, 'content-type': 'application/json' },
    };
    const responseCounts = new Map<string, number>();
    const postBatch = (): Promise<unknown> =>
      new Promise<string>((resolve) => {
        request(`${server.url}/v1/events`, requestOptions, (response) => resolve(String(response.resume().statusCode)))
          .on('error', (error) => resolve(error.message))
          .end(body);
      }).then((status) => responseCounts.set(status, (responseCounts.get(status) ?? 0) + 1));
    const requests: Promise<unknown>[] = [];
    const startMs = performance.now();
    for (
      let elapsedSeconds = 0;
      elapsedSeconds < DURATION_SECONDS;
      elapsedSeconds = (performance.now() - startMs) / 1000
    ) {
      while (requests.length < (10 * capacity * elapsedSeconds) / batchSize) requests.push(postBatch());
      await sleep(5);
    }
    await Promise.all(requests);
    const acceptedRate = ((responseCounts.get('201') ?? 0) * batchSize * 1000) / (performance.now() - startMs);
    const responseSummary = [...responseCounts].map(([status, count]) => `${count} × ${status}`).join(', ');
    rows.push([
      batchSize,
      ...[capacity, (requests.length * batchSize) / DURATION_SECONDS, acceptedRate].map(Math.round),
      responseSummary,
      Math.round(readPeakMemoryMb(server.pid)),
    ]);
    requestOptions.agent.destroy();
  }
  printLines(formatTable(rows));
});
