import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { createTempDirectory } from '../../support/cli.js';
import { createProposalEvent, generateId } from '../../support/events.js';
import { createDatabase, TestLedger } from '../../support/ledger.js';

export const GATES_ONLY = { gates: [{ name: 'no-todo', lacks: 'TODO' }] };

export const createPolicies = (limit) => ({
  refund: { rules: [{ name: 'limit', check: `arguments.amount <= ${limit}` }] },
});

/** Writes `config` to gatebook.yaml in `directory`, and returns the path of that file. */
export function writeConfig(directory, config) {
  const file = join(directory, 'gatebook.yaml');
  writeFileSync(file, typeof config === 'string' ? config : stringify(config));
  return file;
}

export function createConfigDirectory(config) {
  const directory = createTempDirectory();
  return { cwd: directory, file: writeConfig(directory, config) };
}

/** Returns an instance that has not been started. It has a new database, unless `env` names one. */
export async function createInstance(env = {}) {
  const instance = new TestLedger();
  instance.env = { GATEBOOK_DATA_DIR: createTempDirectory(), GATEBOOK_PORT: '0', ...env };
  instance.env.GATEBOOK_DATABASE_URL ??= await createDatabase();
  onTestFinished(() => instance.stop());
  return instance;
}

/** Proposes a refund of `amount`, and returns the verdict of the policy, or undefined if no rule ran. */
export async function getRefundVerdict(client, amount, account = 'a') {
  const event = createProposalEvent(generateId('p'), account, { arguments: { amount } });
  const { body } = await client.post('/v1/events', event);
  return body.code ?? body.receipts[0].policy?.verdict;
}

export const reloadConfig = (client, body = {}) => client.post('/v1/config/reload', body);
export const listVersions = (client) => client.listAll('/v1/events?type=config.recorded');
export const waitUntilPasses = (assertion) => vi.waitFor(assertion, { timeout: 20_000, interval: 50 });
