import type { LogHead } from '../../domain/proof/log-head.js';
import type { MerkleNode } from '../../domain/proof/merkle.js';
import type { LedgerRecord } from '../../domain/record/record.js';
import type { DatabaseConnection, PreparedStatement } from '../../infrastructure/database/database.js';
import { buildCommitStatement, type CommitEntry, type CommitRows } from '../../infrastructure/log/commit-statement.js';
import type { SigningKeys } from './signing-keys.js';

/** The records that one statement inserts into PostgreSQL, with the tree nodes and states that they produce. */
export class Commit implements CommitRows {
  readonly entries: CommitEntry[] = [];
  readonly nodes: MerkleNode[] = [];
  /** The seqs of the records whose data this commit erases. */
  readonly erasedSeqs: number[] = [];
  readonly recordsByIdentity = new Map<string, LedgerRecord>();
  readonly states = new Map<string, unknown>();
  /** The head after this commit. `base` is the head before it. */
  readonly head: LogHead;
  byteCount = 0;
  private statement: PreparedStatement | undefined;

  constructor(
    readonly base: LogHead,
    private readonly keys: SigningKeys,
  ) {
    this.head = base.clone();
  }

  add(entry: CommitEntry): void {
    const { record, leaf, canonicalData = '' } = entry;
    const hash = this.head.append(record, leaf, this.nodes);
    entry.recordMac = this.keys.computeRecordMac(this.head.signer, hash);
    this.entries.push(entry);
    this.statement = undefined;
    this.recordsByIdentity.set(entry.identity, record);
    this.byteCount += leaf.length + canonicalData.length;
    if (record.type === 'data.erased') this.erasedSeqs.push(...(record.data?.seqs ?? []));
  }

  /** Computes the commit MAC and builds the statement, unless no entry was added since the last call. */
  prepare(): PreparedStatement {
    // The signing key is missing only in a restore, which then leaves the commit MAC empty.
    if (!this.statement && this.entries.length > 0)
      this.head.commitMac = this.keys.hasKey(this.head.signer) ? this.keys.computeCommitMac(this.head) : '';
    return (this.statement ??= buildCommitStatement(this));
  }

  /** Returns false and writes nothing if the log does not end at `base`. */
  async insert(connection: DatabaseConnection, timeoutMs?: number): Promise<boolean> {
    const { name, text, values } = this.prepare();
    return (await connection.countRows({ name, text, values, query_timeout: timeoutMs })) > 0;
  }
}
