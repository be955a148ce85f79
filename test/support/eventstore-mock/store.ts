import { randomUUID } from 'node:crypto';
import { status } from '@grpc/grpc-js';
import { type ExpectedRevision, GrpcError } from './protocol.js';

export type ProposedEvent = { id: string; type: string; contentType: string; data: Buffer; metadata: Buffer };
export type StoredEvent = ProposedEvent & { revision: number; position: number; createdMs: number };
export type AppendOutcome = { isAccepted: boolean; revision: number };
type StreamMetadata = { $tb?: number; $maxCount?: number; $maxAge?: number };

/** A soft delete sets `$tb` (truncate before) to the largest int64, which `JSON.parse` rounds to this value. */
const SOFT_DELETE_MARKER = 2 ** 63;
const POSITION_STEP = 128;

/** The cluster's log. It implements the server's rules for concurrency, idempotency, deletion and visibility. */
export class MemoryStore {
  position = 0;
  readonly #streams = new Map<string, StoredEvent[]>();
  readonly #tombstones = new Set<string>();

  /** Returns all stored events of `stream`, including hidden ones, indexed by revision. */
  getEvents(stream: string): StoredEvent[] {
    return this.#streams.get(stream) ?? [];
  }

  /** The returned `revision` is that of the last event in `batch`, or the stream's last revision on a conflict. */
  append(stream: string, expected: ExpectedRevision, batch: ProposedEvent[]): AppendOutcome {
    this.#assertNotTombstoned(stream);
    const storedEvents = this.getEvents(stream);
    const lastRevision = storedEvents.length - 1;
    const metadata = this.#getMetadata(stream);
    const isSoftDeleted = metadata.$tb === SOFT_DELETE_MARKER;
    const conflict = { isAccepted: false, revision: lastRevision };

    if (expected === 'exists') {
      if (isSoftDeleted) throw createDeletedError(stream);
      if (lastRevision < 0 && this.getEvents(`$$${stream}`).length === 0) return conflict;
    }
    if (typeof expected !== 'number') {
      const revisions = new Map(storedEvents.map(({ id, revision }) => [id, revision]));
      const existingRevisions = batch.map(({ id }) => revisions.get(id));
      if (existingRevisions[0] !== undefined) {
        return existingRevisions.includes(undefined)
          ? conflict
          : { isAccepted: true, revision: existingRevisions.at(-1) ?? lastRevision };
      }
    } else if (expected !== lastRevision) {
      const idMatches = batch.map(({ id }, index) => storedEvents[expected + 1 + index]?.id === id);
      if (idMatches.length > 0 && idMatches.every(Boolean))
        return { isAccepted: true, revision: expected + batch.length };
      const isRecreating = isSoftDeleted && expected === -1 && !idMatches[0];
      if (!isRecreating) return conflict;
    }

    this.#writeEvents(stream, batch);
    if (isSoftDeleted && batch.length > 0) this.#setMetadata(stream, { ...metadata, $tb: lastRevision + 1 });
    return { isAccepted: true, revision: lastRevision + batch.length };
  }

  /** Returns the inclusive range of readable revisions at `maxPosition`, or undefined if the stream is not found. */
  getReadableRange(stream: string, maxPosition: number): { first: number; last: number } | undefined {
    this.#assertNotTombstoned(stream);
    const storedEvents = this.getEvents(stream);
    const last = storedEvents.findLastIndex(({ position }) => position <= maxPosition);
    const { $tb = 0, $maxCount = Infinity, $maxAge } = this.#getMetadata(stream, maxPosition);
    if (last < 0 || $tb === SOFT_DELETE_MARKER) return undefined;
    const oldestMs = Date.now() - ($maxAge ?? Infinity) * 1000;
    const firstUnexpired = storedEvents.findIndex(({ createdMs }) => createdMs >= oldestMs);
    return { first: Math.max($tb, last + 1 - $maxCount, firstUnexpired < 0 ? last + 1 : firstUnexpired), last };
  }

  softDelete(stream: string, expected: ExpectedRevision): void {
    this.#assertDeletable(stream, expected);
    this.#setMetadata(stream, { ...this.#getMetadata(stream), $tb: SOFT_DELETE_MARKER });
  }

  hardDelete(stream: string, expected: ExpectedRevision): void {
    this.#assertDeletable(stream, expected);
    this.#tombstones.add(stream);
  }

  #assertDeletable(stream: string, expected: ExpectedRevision): void {
    this.#assertNotTombstoned(stream);
    const lastRevision = this.getEvents(stream).length - 1;
    if (expected === 'any' || expected === lastRevision || (expected === 'exists' && lastRevision >= 0)) return;
    throw new GrpcError(status.FAILED_PRECONDITION, 'The stream is not at the expected revision.', {
      exception: 'wrong-expected-version',
      'stream-name': stream,
      'expected-version': expected === 'exists' ? -4 : expected,
      ...(lastRevision >= 0 && { 'actual-version': lastRevision }),
    });
  }

  #assertNotTombstoned(stream: string): void {
    if (this.#tombstones.has(stream.replace(/^\$\$/, ''))) throw createDeletedError(stream);
  }

  #writeEvents(stream: string, batch: ProposedEvent[]): void {
    const storedEvents = this.getEvents(stream);
    this.#streams.set(stream, storedEvents);
    const createdMs = Date.now();
    for (const event of batch) {
      this.position += POSITION_STEP;
      storedEvents.push({ ...event, revision: storedEvents.length, position: this.position, createdMs });
    }
  }

  #getMetadata(stream: string, maxPosition = Infinity): StreamMetadata {
    const latest = this.getEvents(`$$${stream}`).findLast(({ position }) => position <= maxPosition);
    if (!latest) return {};
    try {
      return { ...(JSON.parse(latest.data.toString()) as StreamMetadata) };
    } catch {
      return {};
    }
  }

  #setMetadata(stream: string, metadata: StreamMetadata): void {
    const data = Buffer.from(JSON.stringify(metadata));
    this.#writeEvents(`$$${stream}`, [
      { id: randomUUID(), type: '$metadata', contentType: 'application/json', data, metadata: Buffer.alloc(0) },
    ]);
  }
}

function createDeletedError(stream: string): GrpcError {
  return new GrpcError(status.FAILED_PRECONDITION, 'The stream is deleted.', {
    exception: 'stream-deleted',
    'stream-name': stream,
  });
}
