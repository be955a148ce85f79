import { mkdtempDisposable, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Role } from '../../domain/access/roles.js';
import { systemClock } from '../../domain/clock.js';
import { Config } from '../../domain/config/config.js';
import type { Replies } from '../../domain/replies.js';
import { getAdminKeyPath } from '../../infrastructure/config/environment.js';
import { startService, type RunningService } from '../../modules/bootstrap.js';
import { Gatebook } from '../../sdk/gatebook.js';

/** Returns a client for the API key `name`. The key is created with `role` on first use. */
export type ClientFactory = (name: string, role: Role) => Promise<Gatebook>;

/** Runs `callback` against a temporary ledger. GATEBOOK_* variables are ignored, so no real ledger is affected. */
export async function withTemporaryLedger<Result>(
  callback: (getClient: ClientFactory, service: RunningService) => Promise<Result>,
  { config = new Config(), clock = systemClock } = {},
): Promise<Result> {
  await using directory = await mkdtempDisposable(join(tmpdir(), 'gatebook-demo-'));
  const dataDirectory = directory.path;
  const signingKeyFile = join(dataDirectory, 'signing.key');
  const settings = { host: '127.0.0.1', port: 0, dataDirectory, signingKeyFile, logLevel: 'silent' };
  await using service = await startService(settings, config, clock);
  const { url } = service;
  const spoolDirectory = join(dataDirectory, 'spool');
  const admin = new Gatebook({
    url,
    spoolDirectory,
    key: (await readFile(getAdminKeyPath(dataDirectory), 'utf8')).trim(),
  });
  const createClient: ClientFactory = async (name, role) => {
    const { key } = await admin.post<Replies['NewKey']>('/v1/keys', { name, roles: [role] });
    return new Gatebook({ url, key, spoolDirectory });
  };
  const clients = new Map<string, Promise<Gatebook>>();
  return await callback((name, role) => clients.getOrInsertComputed(name, () => createClient(name, role)), service);
}
