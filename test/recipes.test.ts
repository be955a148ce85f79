import { execFile, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { openBrowserPage } from './support/browser.js';
import { useSharedLedger } from './support/ledger.js';

const ledger = useSharedLedger();
const markdown = readFileSync('docs/integrations.md', 'utf8');

/** Returns the first code block of docs/integrations.md that is marked as `language`. */
const getCodeBlock = (language) => new RegExp(`\`\`\`${language}\\n([^]*?)\`\`\``).exec(markdown)[1];
const isInstalled = (program) => spawnSync(program, ['--version']).status === 0;
const runCodeBlock = (interpreter, language) =>
  promisify(execFile)(interpreter, ['-c', getCodeBlock(language)], {
    env: { PATH: process.env.PATH, GATEBOOK_URL: ledger.url, GATEBOOK_KEY: ledger.key },
  });
const getLastRecord = async () => (await ledger.read('/v1/events?order=desc&limit=1')).items[0];

test.runIf(isInstalled('curl'))('the curl example appends an event', async () => {
  await runCodeBlock('sh', 'sh');
  expect((await getLastRecord()).id).toBe('quote-123-format');
});

test.runIf(isInstalled('python3'))('the Python example appends an event and prints its receipt', async () => {
  const { stdout } = await runCodeBlock('python3', 'python');
  expect(stdout).toContain(`'seq': ${(await getLastRecord()).seq}`);
});

test('the n8n expression preserves quotes, line breaks and non-ASCII text', async () => {
  const $json = { text: 'She said "no"\n₹5' };
  // n8n evaluates the JavaScript between "{{" and "}}".
  const expression = getCodeBlock('text').trim().slice(2, -2);
  const body = runInNewContext(expression, { $json, $execution: { id: '7' }, $runIndex: 0, $itemIndex: 0 });
  await ledger.post('/v1/events', body);
  expect(await getLastRecord()).toMatchObject({ run: '7', data: { output: $json } });
});

test('the console lists events from the SDK, CloudEvents, OTLP and a Claude Code hook', async () => {
  const { Gatebook } = await import('gatebook');
  await new Gatebook(ledger).append({ type: 'call.recorded', data: { action: 'by-sdk', status: 'ok' } });
  await ledger.request(
    'POST',
    '/v1/events',
    { gate: 'by-cloudevents' },
    { 'ce-specversion': '1.0', 'ce-type': 'gate.passed', 'ce-source': '/', 'ce-id': '1' },
  );
  const span = {
    traceId: '01'.repeat(16),
    spanId: '01'.repeat(8),
    name: 'by-otlp',
    attributes: [{ key: 'gen_ai.operation.name', value: { stringValue: 'execute_tool' } }],
  };
  await ledger.post('/otlp/v1/traces', { resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] });
  await ledger.post('/hooks/claude-code', { session_id: 's', hook_event_name: 'PreToolUse', tool_name: 'by-hook' });
  const page = await openBrowserPage();
  await page.goto((await ledger.runCli(['open', '--json'])).json.url.replace('/#', '/events#'));
  await page.getByText('by-sdk').waitFor();
  expect(await page.locator('tbody').innerText()).toMatch(/by-hook[^]*by-otlp[^]*by-cloudevents[^]*by-sdk/);
});
