// Runs three refund scenarios against a temporary ledger and a temporary CRM database with a `deals` table.
//   node dist/examples/refund-desk/main.js
import { mkdtempDisposable, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { withTemporaryLedger } from '../../src/cli/demo/temporary-ledger.js';
import { parseConfig } from '../../src/domain/config/config.js';
import { loadConfigFile } from '../../src/infrastructure/config/load-config.js';
import { EmbeddedCluster } from '../../src/infrastructure/database/embedded/cluster.js';
import { createLogger } from '../../src/infrastructure/logger.js';
import { resolvePackagePath } from '../../src/infrastructure/package.js';
import { runScenarios } from './scenarios.js';

const getExamplePath = (name: string): string => resolvePackagePath(`examples/refund-desk/${name}`);

await using disposables = new AsyncDisposableStack();
const directory = disposables.use(await mkdtempDisposable(join(tmpdir(), 'refund-desk-')));
const cluster = await EmbeddedCluster.start(join(directory.path, 'crm'), createLogger('silent'));
disposables.defer(() => cluster.stop());
const crm = new pg.Client(cluster.clientConfig);
await crm.connect();
disposables.defer(() => crm.end());
await crm.query(await readFile(getExamplePath('deals.sql'), 'utf8'));

process.env.CRM_DATABASE_URL = `postgres://gatebook@/postgres?host=${cluster.clientConfig.host ?? ''}&port=5432`;
const config = parseConfig(loadConfigFile(getExamplePath('gatebook.yaml')));
await withTemporaryLedger((getClient) => runScenarios(getClient, crm), { config });
