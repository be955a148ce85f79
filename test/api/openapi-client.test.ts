import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { validate } from '@readme/openapi-parser';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { generateSource } from 'oazapfts';
import { expect, onTestFinished, test } from 'vitest';
import { createAccountEvent, createProposalEvent } from '../support/events.js';
import { useSharedLedger } from '../support/ledger.js';

const ledger = useSharedLedger();

/** Generates a client from `document`, in a directory from which the client's runtime library resolves. */
async function importGeneratedClient(document) {
  mkdirSync('dist', { recursive: true });
  const directory = mkdtempSync(resolve('dist/openapi-client-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const modulePath = join(directory, 'client.ts');
  writeFileSync(modulePath, await generateSource(document));
  return import(modulePath);
}

test('the document is valid OpenAPI 3.1, and each component is a valid JSON Schema', async () => {
  const document = await ledger.read('/openapi.json');
  expect(await validate(structuredClone(document))).toMatchObject({ valid: true, warnings: [] });
  const ajv = new Ajv2020();
  const invalidEntries = Object.entries(document.components.schemas).filter(
    ([, schema]) => !ajv.validateSchema(schema),
  );
  expect(invalidEntries).toEqual([]);
});

test('a generated client calls the service, whose responses match the document', async () => {
  const document = await ledger.read('/openapi.json');
  const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(
    { components: document.components },
    'api',
  );
  const expectSchema = (name, value) => {
    ajv.validate(`api#/components/schemas/${name}`, value);
    expect(ajv.errors, name).toBeNull();
  };
  const client = await importGeneratedClient(document);
  Object.assign(client.defaults, { baseUrl: ledger.url, headers: { authorization: `Bearer ${ledger.key}` } });

  const events = [createAccountEvent('a/1'), createProposalEvent('p-1', 'a/1'), createProposalEvent('p-2', 'a/1')];
  for (const event of events) expectSchema('Event', event);
  const appended = await client.eventsControllerAppend(events);
  expect(appended).toMatchObject({ status: 201, data: { receipts: { length: 3 } } });
  expectSchema('Receipts', appended.data);

  const account = await client.accountsControllerRead('a/1');
  expect(account.data.id).toBe('a/1');
  expectSchema('Account', account.data);

  const rows = await client.auditControllerList({ account: 'a/1', order: 'desc', limit: 1 });
  expect(rows.data).toMatchObject({ items: [{ proposal: 'p-2' }], next: expect.any(String) });
  expectSchema('AuditPage', rows.data);

  await client.reconciliationControllerRun('nightly', { maxAge: '1h' });
  const runs = await client.reconciliationControllerHistory('nightly', { summary: true });
  expect(runs.data.items).toMatchObject([{ status: 'incomplete' }]);
  expectSchema('ReconciliationRunPage', runs.data);

  const problem = await client.accountsControllerLookUp('nobody');
  expect(problem).toMatchObject({ status: 404, data: { code: 'no-match' } });
  expectSchema('Problem', problem.data);
});
