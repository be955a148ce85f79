import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempDisposableSync, realpathSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import type { Replies } from '../../src/domain/replies.js';
import { EmbeddedCluster } from '../../src/infrastructure/database/embedded/cluster.js';
import { createLogger } from '../../src/infrastructure/logger.js';
import { Gatebook } from '../../src/sdk/gatebook.js';
import type { LoadTarget } from './load.js';

export const CLI_PATH = 'dist/bin/cli/gatebook.cjs';
const ADMIN_KEY = 'a-key-for-the-benchmark-and-nothing-else';

export interface BenchmarkServer extends LoadTarget {
  pid: number;
  stop(): Promise<void>;
  database: string;
  env: Record<string, string | undefined>;
}

/** A temporary PostgreSQL cluster with the embedded database's settings, and the servers that are measured on it. */
export class BenchmarkEnvironment {
  private constructor(
    readonly directory: string,
    private readonly disposables: AsyncDisposableStack,
  ) {}

  static async run(benchmark: (environment: BenchmarkEnvironment) => Promise<void>): Promise<void> {
    await using disposables = new AsyncDisposableStack();
    const directory = realpathSync(disposables.use(mkdtempDisposableSync(join(tmpdir(), 'gatebook-bench-'))).path);
    const cluster = await EmbeddedCluster.start(join(directory, 'server'), createLogger('silent'));
    disposables.defer(() => cluster.stop());
    const environment = new BenchmarkEnvironment(directory, disposables);
    const [settings] = await environment.query(
      `select current_setting('server_version') as version, current_setting('fsync') as fsync`,
    );
    const machine = `${cpus().length} × ${cpus()[0]?.model ?? ''}, Node.js ${process.versions.node}`;
    console.log(`${machine}, PostgreSQL ${String(settings?.version)}, fsync ${String(settings?.fsync)}\n`);
    await benchmark(environment);
  }

  async query(text: string, database = 'postgres'): Promise<Record<string, unknown>[]> {
    const client = new pg.Client({ connectionString: this.getDatabaseUrl(database) });
    await client.connect();
    return (await client.query<Record<string, unknown>>(text).finally(() => client.end())).rows;
  }

  /** Spawns Node.js with `args` on its own `database`, and waits until the process prints its URL. */
  async startServer(
    database: string,
    args: string[],
    envOverrides: BenchmarkServer['env'] = {},
  ): Promise<BenchmarkServer> {
    if (!('GATEBOOK_DATABASE_URL' in envOverrides)) await this.query(`create database ${database}`);
    const env = {
      PATH: process.env.PATH,
      GATEBOOK_DATABASE_URL: this.getDatabaseUrl(database),
      GATEBOOK_DATA_DIR: join(this.directory, database),
      GATEBOOK_ADMIN_KEY: ADMIN_KEY,
      GATEBOOK_PORT: '0',
      ...envOverrides,
    };
    const nodeArgs = [...process.execArgv, ...args, ...(args.includes('serve') ? ['--json'] : [])];
    const child = spawn(process.execPath, nodeArgs, { env, stdio: ['ignore', 'pipe', 'inherit'] });
    const exitPromise = once(child, 'exit');
    const stopServer = async (): Promise<void> => {
      child.kill();
      await exitPromise;
    };
    this.disposables.defer(stopServer);
    for await (const line of createInterface(child.stdout)) {
      const url = /"url":"([^"]+)"/.exec(line)?.[1];
      if (url === undefined) continue;
      setImmediate(() => child.stdout.resume());
      return { url, key: ADMIN_KEY, pid: child.pid ?? 0, database, env, stop: stopServer };
    }
    throw new Error(`${args.join(' ')} exited before it printed its URL.`);
  }

  getDatabaseUrl(database: string): string {
    return `postgres://gatebook@/${database}?host=${join(this.directory, 'server')}&port=5432`;
  }
}

export async function waitForProjections(server: LoadTarget): Promise<void> {
  const gatebook = new Gatebook(server);
  for (;;) {
    const { items } = await gatebook.get<Replies['ProjectionPage']>('/v1/projections');
    if (items.some(({ state }) => state === 'failed')) throw new Error(JSON.stringify(items));
    if (items.every(({ state }) => state === 'live')) return;
    await sleep(10);
  }
}
