// Measures the latency of the CLI commands that an agent calls, and the time and memory to record 200 MB of output.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatTable, printLines } from '../src/cli/support/output.js';
import type { Run } from '../src/domain/runs/responses.js';
import { Gatebook } from '../src/sdk/gatebook.js';
import { buildCliCommand, measureProcess, readPeakMemoryMb } from './support/command.js';
import { BenchmarkEnvironment, CLI_PATH } from './support/environment.js';
import { getMedian } from './support/statistics.js';

const ROUND_COUNT = 21;
const OUTPUT_BYTES = 200_000_000;

const gates = [
  { exists: 'draft.json' },
  { exists: 'baseline.json' },
  { contains: 'Generated-by' },
  { contains: ['"findings"', '"score"'] },
  { contains: 'score', file: 'baseline.json' },
  { lacks: '\\bTODO\\b' },
  { lacks: '!\\[[^\\]]*\\]\\([^)]* ' },
  { schema: 'schema.json' },
  { baseline: 'baseline.json' },
  { maxAge: '2h' },
  { failures: '30m' },
  { passed: 'draft' },
].map((check, index) => ({ name: `gate-${index}`, tasks: 'passed' in check ? 'report' : undefined, ...check }));

await BenchmarkEnvironment.run(async (environment) => {
  const server = await environment.startServer('harness', [CLI_PATH, 'serve']);
  const spawnOptions = { env: server.env, cwd: environment.directory };
  const findings = Array.from({ length: 200 }, (_, index) => `Finding ${index} of an ordinary report`);
  const files = {
    'gatebook.yaml': { gates },
    'draft.json': { 'Generated-by': 'agent', score: 1, findings },
    'baseline.json': { score: 1 },
    'schema.json': { type: 'object', required: ['score'], properties: { findings: { items: { type: 'string' } } } },
  };
  for (const [name, content] of Object.entries(files))
    writeFileSync(join(environment.directory, name), JSON.stringify(content));
  await measureProcess(buildCliCommand('gate', 'run', '--task', 'draft:1', 'draft.json'), spawnOptions);

  const commands = {
    'node -e 0': [process.execPath, '-e', '0'],
    log: buildCliCommand('log', 'crm:sync', 'deal-1', 'ok', 'Synced'),
    'gate run, twelve built-in gates': buildCliCommand('gate', 'run', '--task', 'report:1', 'draft.json'),
    failures: buildCliCommand('failures'),
    'run -- true': buildCliCommand('run', 'idle', '--', 'true'),
  };
  const samplesByCommand = new Map(Object.keys(commands).map((name) => [name, [] as number[]]));
  for (let round = 0; round < ROUND_COUNT; round++)
    for (const [name, command] of Object.entries(commands))
      samplesByCommand.get(name)?.push((await measureProcess(command, spawnOptions)).durationMs);
  const medians = [...samplesByCommand].map(([name, durationsMs]) => [name, getMedian(durationsMs)] as const);
  const baselineMs = medians[0]?.[1] ?? NaN;
  printLines(
    formatTable([
      ['COMMAND', 'MEDIAN MS', 'AGAINST NODE'],
      ...medians.map(([name, medianMs]) => [name, medianMs.toFixed(0), `${(medianMs / baselineMs).toFixed(1)}×`]),
    ]),
  );

  const rows = [['200 MB OF OUTPUT', 'SECONDS', 'PEAK MB: CLI', 'SERVICE']];
  const outputCommands = { text: 'base64 /dev/urandom', bytes: 'cat /dev/urandom' };
  for (const [job, outputCommand] of Object.entries(outputCommands)) {
    const writeTiming = await measureProcess(
      buildCliCommand('run', job, '--', 'sh', '-c', `${outputCommand} | head -c ${OUTPUT_BYTES}`),
      spawnOptions,
    );
    const { run } = (await new Gatebook(server).all<Run>('/v1/runs', { job }))[0] ?? { run: '' };
    let storedBytes = 0;
    for await (const chunk of await new Gatebook(server).downloadBytes(`/v1/runs/${run}/output`))
      storedBytes += chunk.length;
    if (storedBytes !== OUTPUT_BYTES) throw new Error(`Expected ${OUTPUT_BYTES} bytes of output, got ${storedBytes}.`);
    const readTiming = await measureProcess(buildCliCommand('runs', 'show', run, '--raw'), spawnOptions);
    for (const [name, { durationMs, peakMb }] of [
      [`run, ${job}`, writeTiming],
      ['runs show --raw', readTiming],
    ] as const)
      rows.push([name, (durationMs / 1000).toFixed(1), peakMb.toFixed(0), readPeakMemoryMb(server.pid).toFixed(0)]);
  }
  printLines(['', ...formatTable(rows)]);
});
