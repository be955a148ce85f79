import type { LogHead } from '../../domain/proof/log-head.js';
import type { ParsedRecord } from '../../domain/proof/parse-record.js';
import type { DatabaseConnection } from '../../infrastructure/database/database.js';
import { toCommitEntry } from '../../infrastructure/log/commit-statement.js';
import { Commit } from './commit.js';
import type { SigningKeys } from './signing-keys.js';

const MAX_COMMIT_BYTES = 2 * 1024 * 1024;

/** Inserts records that already have a seq and a leaf. The caller must hold the writer lock and verify them. */
export class LogCopier {
  private commit: Commit;
  private pendingWrite: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly transaction: DatabaseConnection,
    private readonly keys: SigningKeys,
    base: LogHead,
  ) {
    this.commit = new Commit(base, keys);
  }

  /** Inserts the records that `produceRecords` passes to `addRecord`, and returns the resulting head. */
  async copy(produceRecords: (addRecord: (parsed: ParsedRecord) => Promise<void>) => Promise<void>): Promise<LogHead> {
    try {
      await produceRecords(async (parsed) => {
        // An erasure can update only rows that an earlier statement inserted, so flush before it.
        if (this.commit.byteCount > MAX_COMMIT_BYTES || parsed.record.type === 'data.erased') await this.flush();
        this.commit.add(toCommitEntry(parsed));
      });
      await this.flush();
    } finally {
      await this.pendingWrite;
    }
    return this.commit.head;
  }

  private async flush(): Promise<void> {
    const { commit } = this;
    commit.prepare();
    await this.pendingWrite;
    this.pendingWrite = commit.insert(this.transaction).then((isWritten) => {
      if (!isWritten) throw new Error(`Insert failed: the log size is no longer ${commit.base.size}.`);
    });
    this.pendingWrite.catch(() => undefined);
    this.commit = new Commit(commit.head, this.keys);
  }
}
