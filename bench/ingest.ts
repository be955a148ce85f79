// Measures ingestion throughput through the SDK and the OTLP endpoint, and the import time of the SDK.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider, type ReadableSpan } from '@opentelemetry/sdk-trace';
import { formatTable, printLines } from '../src/cli/support/output.js';
import type { Replies } from '../src/domain/replies.js';
import { Gatebook } from '../src/sdk/gatebook.js';
import type { NewEvent } from '../src/sdk/new-event.js';
import { BenchmarkEnvironment, CLI_PATH, waitForProjections } from './support/environment.js';
import { getMedian } from './support/statistics.js';
import { createAccounts, workloads } from './support/workloads.js';

const EVENT_COUNT = 10_000;
const ROUND_COUNT = 7;
const BATCH_COUNT = 60;
const SPANS_PER_BATCH = 512;

await BenchmarkEnvironment.run(async (environment) => {
  const server = await environment.startServer('ingest', [CLI_PATH, 'serve']);
  const gatebook = new Gatebook(server);
  await gatebook.post('/v1/accounts', { items: createAccounts() });
  const measureRate = async (itemCount: number, operation: () => Promise<unknown>): Promise<number> => {
    const startMs = performance.now();
    await operation();
    await waitForProjections(server);
    return (1000 * itemCount) / (performance.now() - startMs);
  };
  const getLedgerSize = async (): Promise<number> => (await gatebook.get<Replies['Overview']>('/v1/overview')).size;
  const createEvents = (): NewEvent[] =>
    Array.from({ length: EVENT_COUNT }, () => ({ ...workloads.gates('')[0], id: undefined }) as NewEvent);

  const manualRates: number[] = [];
  const sdkRates: number[] = [];
  for (let round = 0; round < ROUND_COUNT; round++) {
    const manualEvents = createEvents();
    const sdkEvents = createEvents();
    manualRates.push(
      await measureRate(EVENT_COUNT, async () => {
        for (let offset = 0; offset < EVENT_COUNT; offset += 1000)
          await gatebook.post('/v1/events', manualEvents.slice(offset, offset + 1000));
      }),
    );
    sdkRates.push(
      await measureRate(EVENT_COUNT, async () => {
        for (const event of sdkEvents) void gatebook.append(event);
        await gatebook.flush();
      }),
    );
  }
  const rows: (string | number)[][] = [
    ['Manual batches of 1,000, events/s', Math.round(getMedian(manualRates))],
    [
      'Un-awaited SDK appends, events/s',
      Math.round(getMedian(sdkRates)),
      `${Math.round(100 * getMedian(sdkRates.map((rate, round) => rate / (manualRates[round] ?? 0))))}%`,
    ],
  ];

  for (const [contentType, Exporter] of [
    ['application/x-protobuf', ProtobufExporter],
    ['application/json', JsonExporter],
  ] as const) {
    const rates: number[] = [];
    for (let round = 0; round < 3; round++) {
      const bodies = await captureRequestBodies(Exporter);
      const initialSize = await getLedgerSize();
      const headers = { authorization: `Bearer ${server.key}`, 'content-type': contentType };
      const runClient = async (): Promise<void> => {
        for (let body; (body = bodies.pop());)
          await (await fetch(`${server.url}/otlp/v1/traces`, { method: 'POST', headers, body })).arrayBuffer();
      };
      rates.push(
        await measureRate(BATCH_COUNT * SPANS_PER_BATCH, () =>
          Promise.all([runClient(), runClient(), runClient(), runClient()]),
        ),
      );
      if ((await getLedgerSize()) !== initialSize + BATCH_COUNT * SPANS_PER_BATCH)
        throw new Error(`Expected ${BATCH_COUNT * SPANS_PER_BATCH} new records, one per span.`);
    }
    rows.push([`OTLP as ${contentType}, tool spans/s`, Math.round(getMedian(rates))]);
  }

  const importScript = `const start = performance.now(); await import('gatebook'); console.log(performance.now() - start)`;
  const importTimesMs = Array.from({ length: 21 }, () =>
    Number(execFileSync(process.execPath, ['--input-type=module', '-e', importScript])),
  );
  printLines(formatTable([...rows, ['Importing the SDK, ms', Math.round(getMedian(importTimesMs))]]));
});

/** Captures the request bodies of `Exporter` in advance, so that encoding them uses no CPU during the measurement. */
async function captureRequestBodies(Exporter: typeof ProtobufExporter | typeof JsonExporter): Promise<Buffer[]> {
  const bodies: Buffer[] = [];
  const mockCollector = createServer((request, response) => {
    void buffer(request)
      .then((body) => bodies.push(body))
      .then(() => response.end());
  });
  await once(mockCollector.listen(0, '127.0.0.1'), 'listening');
  const exporter = new Exporter({ url: `http://127.0.0.1:${(mockCollector.address() as AddressInfo).port}` });
  while (bodies.length < BATCH_COUNT) await new Promise((resolve) => exporter.export(createToolSpans(), resolve));
  await exporter.shutdown();
  mockCollector.close().closeAllConnections();
  return bodies;
}

function createToolSpans(): ReadableSpan[] {
  const memoryExporter = new InMemorySpanExporter();
  const tracer = new TracerProvider({
    spanProcessors: [new SimpleSpanProcessor({ exporter: memoryExporter })],
  }).getTracer('bench');
  for (let index = 0; index < SPANS_PER_BATCH; index++) {
    const { account, data } = workloads.gates('')[0] as {
      account: string;
      data: { gate: string; task: string; reason: string };
    };
    const attributes = {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': data.gate,
      'gen_ai.tool.call.arguments': JSON.stringify({ task: data.task }),
      'gen_ai.tool.call.result': data.reason,
      'gatebook.account': account,
    };
    tracer.startSpan(`execute_tool ${data.gate}`, { attributes }).end();
  }
  return memoryExporter.getFinishedSpans();
}
