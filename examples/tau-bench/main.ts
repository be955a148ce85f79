// Imports τ-bench's recorded airline runs into a running Gatebook, and prints audit row counts by status and gap.
//   node dist/examples/tau-bench/main.js DIRECTORY
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createClient } from '../../src/cli/support/client.js';
import type { AuditRow } from '../../src/domain/audit/audit-row.js';
import { toAccountEvent, toRunEvents, type TauBenchRun, type TauBenchUser } from './events.js';

const directory = process.argv[2];
if (directory === undefined) {
  console.error('Missing argument DIRECTORY, which must contain users.json and runs-gpt-4o.jsonl.');
  process.exit(2);
}

const users = JSON.parse(readFileSync(join(directory, 'users.json'), 'utf8')) as Record<string, TauBenchUser>;
const runLines = readFileSync(join(directory, 'runs-gpt-4o.jsonl'), 'utf8').split('\n').filter(Boolean);
const batches = [
  Object.entries(users).map(([id, user]) => toAccountEvent(id, user)),
  ...runLines.map((line) => toRunEvents(JSON.parse(line) as TauBenchRun)),
];

const gatebook = createClient();
const eventCounts = { added: 0, duplicates: 0 };
for (const batch of batches) {
  for (const { duplicate } of await gatebook.appendHistory(batch)) eventCounts[duplicate ? 'duplicates' : 'added']++;
}

const statusCounts: Record<string, number> = {};
const gapCounts: Record<string, number> = {};
for await (const row of gatebook.list<AuditRow>('/v1/audit')) {
  statusCounts[row.status] = (statusCounts[row.status] ?? 0) + 1;
  for (const gap of row.gaps) gapCounts[gap] = (gapCounts[gap] ?? 0) + 1;
}
const inputCounts = { accounts: Object.keys(users).length, runs: runLines.length };
console.log(JSON.stringify({ ...inputCounts, events: eventCounts, rows: statusCounts, gaps: gapCounts }, null, 2));
