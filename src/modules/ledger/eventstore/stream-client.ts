import {
  BACKWARDS,
  END,
  NO_STREAM,
  type Credentials,
  type EventData,
  type ReadStreamOptions,
  type RecordedEvent,
} from '@eventstore/db-client';
import { isJsonObject } from '../../../domain/json.js';
import { StreamIntegrityFailure } from '../../../domain/proof/verification-failure.js';
import { quoteForMessage } from '../../../domain/text.js';
import { getErrorType } from './client-errors.js';
import type { ClusterClient } from './cluster-client.js';
import { decodeStreamEvent, type StreamRecord } from './encoding.js';
import type { NodeConnection } from './node-connection.js';

const READ_TIMEOUT_MS = 5000;
const APPEND_TIMEOUT_MS = 10_000;
const MAX_PAGE_EVENTS = 1000;
const MAX_READ_BYTES = 8 * 1024 * 1024;
const LAST_EVENT = { direction: BACKWARDS, fromRevision: END, maxCount: 1 } as const;
const TRUNCATION_SETTINGS = ['$tb', '$maxCount', '$maxAge'];

/** Accesses one stream, whose revisions are the ledger's seqs. It works around several defects of the client. */
export class StreamClient {
  private readonly options: { credentials: Credentials; requiresLeader: true };

  constructor(
    private readonly cluster: ClusterClient,
    readonly name: string,
  ) {
    // With credentials, the client uses Append instead of BatchAppend, which can hang or crash the process.
    const credentials = cluster.settings.defaultCredentials ?? { username: 'gatebook', password: 'none' };
    this.options = { credentials, requiresLeader: true };
  }

  /** Returns false and writes nothing unless the stream contains exactly `expectedSize` events. */
  append(expectedSize: number, events: EventData[]): Promise<boolean> {
    const expectedRevision = expectedSize === 0 ? NO_STREAM : BigInt(expectedSize - 1);
    const options = { ...this.options, expectedRevision, deadline: APPEND_TIMEOUT_MS } as const;
    // Appending the same ids at the same revision is idempotent, so it is safe to retry after a lost response.
    return this.callLeader(async ({ client }) => {
      try {
        const response = client.appendToStream(this.name, events, options);
        const { success, nextExpectedRevision } = await withTimeout(options.deadline, response);
        // An append to a soft-deleted stream succeeds, but its revisions continue from the deleted events.
        if (success && nextExpectedRevision !== BigInt(expectedSize + events.length - 1))
          throw this.createError('has been deleted');
        return success;
      } catch (error) {
        if (getErrorType(error) === 'wrong-expected-version') return false;
        throw error;
      }
    });
  }

  /** Returns the number of events, or 0 if the stream does not exist. */
  async getSize(): Promise<number> {
    const [lastEvent] = await this.readPage(this.name, LAST_EVENT);
    return lastEvent ? Number(lastEvent.revision) + 1 : 0;
  }

  /** Yields the events in [`start`, `end`) in batches. A read can end early without an error, so it counts them. */
  async *read(start: number, end: number): AsyncGenerator<StreamRecord[]> {
    for (let [revision, emptyPageCount] = [start, 0]; revision < end;) {
      const maxCount = Math.min(MAX_PAGE_EVENTS, end - revision);
      const events = await this.readPage(this.name, { fromRevision: BigInt(revision), maxCount });
      emptyPageCount = events.length === 0 ? emptyPageCount + 1 : 0;
      if (emptyPageCount > 5) throw this.createError(`has been truncated: it lacks the event ${revision}`);
      yield events.map((event) => {
        if (Number(event.revision) !== revision)
          throw this.createError(`has been truncated: it lacks the event ${revision}`);
        const record = decodeStreamEvent(event);
        if (!record)
          throw this.createError(`contains another program's data: Gatebook did not write its event ${revision}`);
        revision++;
        return record;
      });
    }
  }

  /** Throws if the metadata has a truncation setting. It hides events at once, and a scavenge then deletes them. */
  async assertNotTruncated(): Promise<void> {
    const [lastEvent] = await this.readPage(`$$${this.name}`, LAST_EVENT);
    const data = lastEvent?.data;
    const settings: unknown = data instanceof Uint8Array ? JSON.parse(Buffer.from(data).toString() || '{}') : data;
    const key = TRUNCATION_SETTINGS.find((name) => isJsonObject(settings) && settings[name]);
    const hint = 'Remove that setting before a scavenge runs';
    if (key) throw this.createError(`has been truncated or deleted: its metadata sets ${key}. ${hint}`);
  }

  createError(reason: string): StreamIntegrityFailure {
    return new StreamIntegrityFailure(`The stream ${quoteForMessage(this.name)} in EventStoreDB ${reason}.`);
  }

  private readPage(name: string, options: ReadStreamOptions): Promise<RecordedEvent[]> {
    return this.callLeader(async ({ client }) => {
      const readable = client.readStream(name, { ...options, ...this.options });
      const events: RecordedEvent[] = [];
      const iterator: AsyncIterator<{ event?: RecordedEvent }, undefined> = readable[Symbol.asyncIterator]();
      const collectEvents = async (): Promise<void> => {
        for (let bytes = 0, result; bytes < MAX_READ_BYTES && !(result = await iterator.next()).done;) {
          const { event } = result.value;
          if (event) events.push(event);
          bytes += event?.data instanceof Uint8Array ? event.data.length : 0;
        }
      };
      try {
        // The client ignores the `deadline` option for reads.
        await withTimeout(READ_TIMEOUT_MS, collectEvents());
        // An existing stream always has a last event.
        if (events.length === 0 && options.direction === BACKWARDS)
          throw new Error('the read ended before its first event');
      } catch (error) {
        if (getErrorType(error) !== 'stream-not-found' && events.length === 0) throw error;
      } finally {
        // Ending the iteration does not cancel the gRPC call.
        readable
          .on('error', () => undefined)
          .cancel()
          .catch(() => undefined);
      }
      return [...events];
    });
  }

  private callLeader<Result>(call: (connection: NodeConnection) => Promise<Result>): Promise<Result> {
    return this.cluster.callLeader((connection) =>
      call(connection).catch((error: unknown) => {
        throw getErrorType(error) === 'stream-deleted' ? this.createError('has been permanently deleted') : error;
      }),
    );
  }
}

function withTimeout<Result>(timeoutMs: number, promise: Promise<Result>): Promise<Result> {
  const timeout = Promise.withResolvers<never>();
  const timer = setTimeout(() => timeout.reject(new Error(`no response within ${timeoutMs / 1000} s`)), timeoutMs);
  return Promise.race([promise, timeout.promise]).finally(() => clearTimeout(timer));
}
