import { execFileSync } from 'node:child_process';
import type { Replies } from '../../src/domain/replies.js';
import { Gatebook } from '../../src/sdk/gatebook.js';
import {
  CLI_PATH,
  waitForProjections,
  type BenchmarkEnvironment,
  type BenchmarkServer,
} from '../support/environment.js';
import { generateLoad } from '../support/load.js';
import { ACCOUNT_COUNT, createAccounts, createBodies } from '../support/workloads.js';

export const LARGE_ACCOUNT = 'account-0';
const LARGE_ACCOUNT_ROWS = 100_000;

/** A service on its own embedded database, seeded with events of every feature, that can grow to a target size. */
export class BenchmarkLedger {
  server!: BenchmarkServer;
  client!: Gatebook;
  private isSeeded = false;

  constructor(readonly environment: BenchmarkEnvironment) {}

  async start(): Promise<void> {
    const isFirstStart = (this.server as BenchmarkServer | undefined) === undefined;
    this.server = await this.environment.startServer('embedded', [CLI_PATH, 'serve'], {
      GATEBOOK_DATABASE_URL: undefined,
    });
    this.client = new Gatebook(this.server);
    if (isFirstStart) await this.client.post('/v1/accounts', { items: createAccounts() });
  }

  async getSize(): Promise<number> {
    return (await this.client.get<Replies['Overview']>('/v1/overview')).size;
  }

  /** Appends the seed data once, then gate and proposal events from clients in a 3:1 ratio, up to `targetSize`. */
  async growTo(targetSize: number): Promise<void> {
    if (!this.isSeeded) await this.appendSeedData();
    this.isSeeded = true;
    const bodies = [...createBodies('gates', 3, 500), ...createBodies('proposals', 1, 500)];
    for (let size = await this.getSize(); size < targetSize;)
      size += 500 * (await generateLoad(this.server, bodies, 0.5));
    await waitForProjections(this.server);
  }

  /** Returns the size of tables and indexes per event. The write-ahead log is excluded, because its size is bounded. */
  async getBytesPerEvent(): Promise<number> {
    const kibibytes = Number.parseInt(
      String(execFileSync('du', ['-sk', `${this.server.env.GATEBOOK_DATA_DIR ?? ''}/postgres/data/base`])),
    );
    return Math.round((1024 * kibibytes) / (await this.getSize()));
  }

  private async appendSeedData(): Promise<void> {
    const { client } = this;
    for (let rowIndex = 0; rowIndex < LARGE_ACCOUNT_ROWS; rowIndex++) {
      const proposal = `big-${rowIndex}`;
      void client.append({
        type: 'proposal.made',
        account: LARGE_ACCOUNT,
        data: { proposal, action: 'extend_access', arguments: { days: rowIndex % 90 } },
      });
      if (rowIndex % 5000 > 0) void client.append({ type: 'resolution.executed', data: { proposal } });
      if (rowIndex % 10_000 === 0) await client.flush();
    }
    for (let index = 0; index < 2000; index++) {
      const run = `run-${index}`;
      const item = `post-${index}`;
      const error = `E-${index % 100}`;
      void client.append([
        { type: 'run.started', run, data: { job: `job-${index % 20}` } },
        { type: 'run.output', run, data: { stream: 'stdout', text: index === 7 ? 'A zeppelin went by\n' : 'Done\n' } },
        {
          type: 'publish.attempted',
          run,
          data: { item, channel: 'blog', outcome: index % 100 ? 'published' : 'uncertain' },
        },
        { type: 'snapshot.taken', run, data: { item, measures: { length: index } } },
        { type: 'run.finished', run, data: { exitCode: 0 } },
        { type: 'gate.released', data: { gate: 'gate-1', task: item } },
        { type: 'error.logged', data: { error, scene: 'Something went wrong' } },
        { type: 'rule.injected', data: { error, rule: 'Do it right', gate: `gate-${index % 100}` } },
        { type: 'event.corrected', data: { seq: ACCOUNT_COUNT + 100 * index, reason: 'A typo' } },
      ]);
    }
    await client.flush();
    const keys = Array.from({ length: 100_000 }, (_, index) => `H${index}`);
    for (const [index, list] of ['drafts', 'queue', 'series'].entries())
      await client.put(`/v1/reconciliations/articles/lists/${list}`, { items: keys.slice(500 * index) });
    await client.post('/v1/reconciliations/articles/runs');
  }
}
