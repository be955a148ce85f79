import { readFileSync } from 'node:fs';
import { parse, stringify } from 'yaml';
import { writeTempFile } from './cli.js';
import { createDatabase, runQuery } from './ledger.js';

/** Loads the refund-desk example's 90 deals into a new database, and writes its config with `configOverrides`. */
export async function createRefundCrm(configOverrides = {}) {
  const url = await createDatabase();
  const runSql = (statement, values?) => runQuery(url, statement, values, 'public');
  await runSql(readFileSync('examples/refund-desk/deals.sql', 'utf8'));
  const config = { ...parse(readFileSync('examples/refund-desk/gatebook.yaml', 'utf8')), ...configOverrides };
  const readNotes = async () =>
    Object.fromEntries(
      (await runSql('select id, note from deals where note is not null')).map(({ id, note }) => [id, note]),
    );
  return {
    sql: runSql,
    readNotes,
    env: { CRM_DATABASE_URL: url, GATEBOOK_CONFIG: writeTempFile('gatebook.yaml', stringify(config)) },
  };
}

export const createQueryConfig = (statement, overrides = {}) => ({
  database: '${CRM_DATABASE_URL}',
  statement,
  ...overrides,
});
