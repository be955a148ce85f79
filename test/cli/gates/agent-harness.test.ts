import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { createTempDirectory } from '../../support/cli.js';
import { generateId } from '../../support/events.js';
import { useSharedLedger } from '../../support/ledger.js';
import { createWorkspace } from '../../support/workspace.js';

const EXAMPLE_DIRECTORY = 'examples/agent-harness';
const VALID_QUOTE = readFileSync(`${EXAMPLE_DIRECTORY}/samples/quote.md`, 'utf8');
const HOUR_MS = 3_600_000;

const ledger = useSharedLedger();

// The example's `audit-failures` gate would count the blocks of earlier tests. The read waits for the projection.
beforeEach(async () => {
  await ledger.read('/v1/failures');
  await ledger.sql('delete from failures');
});

/** Copies the example, with the files of its task 123 under a new task id, so that no block count is shared. */
function copyExample() {
  const cwd = createTempDirectory();
  const id = generateId('task');
  cpSync(EXAMPLE_DIRECTORY, cwd, { recursive: true });
  for (const directory of ['tasks', 'validations'])
    cpSync(join(cwd, directory, '123.md'), join(cwd, directory, `${id}.md`));
  return { id, ...createWorkspace(ledger, undefined, {}, cwd) };
}

function expectBlock({ code, json }, expectedBlock) {
  expect({ code, ...json.gates.at(-1) }).toMatchObject({ code: 1, verdict: 'blocked', ...expectedBlock });
}

test('the valid samples pass, and together they run all twelve gates', async () => {
  const { runGates } = copyExample();
  const samples = { quote: 'quote.md', email: 'email.txt', report: 'report.json', deliver: 'quote.md' };
  const gateNames = [];
  for (const [type, file] of Object.entries(samples)) {
    const { json } = await runGates(`${type}:123`, `samples/${file}`);
    expect(json.status, type).toBe('passed');
    gateNames.push(...json.gates.map((result) => result.gate));
  }
  expect(new Set(gateNames).size).toBe(12);
  expect(await ledger.listAll('/v1/gates')).toHaveLength(12);
});

test('quoting-format blocks a badly formatted quote', async () => {
  const { id, runGates } = copyExample();
  expectBlock(await runGates(`quote:${id}`, 'samples/bad-quote.md'), {
    gate: 'quoting-format',
    reason: expect.stringContaining('Rule A'),
  });
});

test('quoting-format blocks an image path that contains a space', async () => {
  const { id, runGates, writeFile } = copyExample();
  writeFile('spaced.md', VALID_QUOTE.replace('nimbus-logo', 'nimbus logo'));
  expectBlock(await runGates(`quote:${id}`, 'spaced.md'), {
    gate: 'quoting-format',
    reason: expect.stringContaining('Rule B'),
  });
});

test('golden-set-regression blocks a pass rate below the baseline', async () => {
  const { id, runGates, writeFile } = copyExample();
  writeFile('golden/latest.json', '{"passRate": "50%"}');
  expectBlock(await runGates(`quote:${id}`, 'samples/quote.md'), {
    gate: 'golden-set-regression',
    reason: 'The passRate fell from 1 to 0.5.',
  });
});

test.each([
  ['standing-rules', 'an empty list of rules', 'quote', 'rules/standing.md', '# Standing rules\n'],
  ['task-context', 'a task file without a reader', 'quote', 'tasks/{id}.md', 'Goal: something\n'],
  ['skill-file', 'an empty skill file', 'quote', 'skills/quote.md', ''],
  ['provenance-marker', 'output without Generated-by', 'quote', 'out', 'Total: ₹5\n'],
  [
    'structured-output',
    'a report with an invalid date',
    'report',
    'out',
    '{"Generated-by": "a", "date": "2026-02-30", "findings": []}',
  ],
  [
    'email-draft-quality',
    'an email with a placeholder',
    'email',
    'out',
    'To: a@b.example\nSubject: Hi\n\nDear {{name}}\nGenerated-by: a\n',
  ],
  ['quote-validation-present', 'a quote with unchecked prices', 'quote', 'validations/{id}.md', 'Not yet\n'],
  ['entry-convergence', 'the delivery of a quote that has not passed', 'deliver', 'out', VALID_QUOTE],
])('%s blocks %s', async (gateName, _, taskType, file, content) => {
  const { id, runGates, writeFile } = copyExample();
  writeFile('out', VALID_QUOTE);
  writeFile(file.replace('{id}', id), content);
  expectBlock(await runGates(`${taskType}:${id}`, 'out'), { gate: gateName });
});

test('two-hour-timeout blocks a task that started three hours ago, until the task is restarted', async () => {
  const { id, runGates, runCommand } = copyExample();
  const task = `quote:${id}`;
  await ledger.append({
    type: 'task.started',
    time: new Date(Date.now() - 3.1 * HOUR_MS).toISOString(),
    data: { task },
  });
  expectBlock(await runGates(task, 'samples/quote.md'), {
    gate: 'two-hour-timeout',
    reason: 'The task began 3h ago, and may take 2h.',
  });
  await runCommand('gate', 'start', '--task', task);
  expect((await runGates(task, 'samples/quote.md')).code).toBe(0);
});

test('audit-failures ignores warnings, old failures and its own blocks', async () => {
  const { id, runGates, runCommand } = copyExample();
  await runCommand('log', 'crm:sync', ':', 'warning', 'Two deals have no owner');
  await runCommand('log', 'gate:block', 'email:9', 'blocked', '', '--gate', 'audit-failures');
  await ledger.append({
    type: 'call.recorded',
    time: '2020-01-01T00:00:00Z',
    data: { action: 'old', status: 'failed' },
  });
  expect((await runGates(`quote:${id}`, 'samples/quote.md')).code).toBe(0);
});

test('audit-failures blocks every task after a failure, and counts the failure once', async () => {
  const { id, runGates, runCommand } = copyExample();
  await runCommand('log', 'crm:sync', ':', 'ERROR', 'Timed out');
  const expectedBlock = { gate: 'audit-failures', reason: '1 failure in the last 30m, the latest of crm:sync.' };
  expectBlock(await runGates(`quote:${id}`, 'samples/quote.md'), expectedBlock);
  expectBlock(await runGates(`email:${id}`, 'samples/email.txt'), expectedBlock);
});

test('entry-convergence passes only a file that is identical to the one that passed', async () => {
  const { id, runGates, writeFile } = copyExample();
  writeFile('out', VALID_QUOTE);
  await runGates(`quote:${id}`, 'out');
  writeFile('out', `${VALID_QUOTE} `);
  expectBlock(await runGates(`deliver:${id}`, 'out'), {
    gate: 'entry-convergence',
    reason: `This is not the file that passed as "quote:${id}".`,
  });
  writeFile('out', VALID_QUOTE);
  expect((await runGates(`deliver:${id}`, 'out')).code).toBe(0);
});
