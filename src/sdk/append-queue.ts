import { Batcher } from '../domain/batches.js';
import { MAX_REQUEST_BYTES, MAX_REQUEST_EVENTS } from '../domain/limits.js';
import type { Receipt } from '../domain/record/record.js';
import { Overloaded, Refusal } from './errors.js';

/** The events of one `append` call, which are recorded atomically. */
interface PendingAppend {
  json: string;
  eventCount: number;
  byteCount: number;
  resolve(receipts: Receipt[]): void;
  reject(error: unknown): void;
}

const MAX_BATCH_EVENTS = 1000;
const MAX_BATCH_BYTES = MAX_REQUEST_BYTES / 4;
const MAX_QUEUED_BYTES = 64 * 1024 * 1024;

/** Batches concurrent appends into shared requests. One request is in flight at a time, which preserves order. */
export class AppendQueue {
  private pending: PendingAppend[] = [];
  private nextIndex = 0;
  private queuedBytes = 0;
  private isSending = false;
  /** Halved after a rejection, so that consecutive invalid events do not resend the rest of the batch many times. */
  private batchEventLimit = MAX_BATCH_EVENTS;
  private lastAppend: Promise<unknown> = Promise.resolve();

  constructor(private readonly sendRequest: (body: string) => Promise<Receipt[]>) {}

  /** Queues `events`, which must be JSON strings that together fit within the limits of one request. */
  add(events: readonly string[]): Promise<Receipt[]> {
    const json = events.join(',');
    const byteCount = Buffer.byteLength(json);
    if (this.queuedBytes + byteCount > MAX_QUEUED_BYTES)
      return Promise.reject(
        new Overloaded(`The append queue is full (${MAX_QUEUED_BYTES / 2 ** 20} MiB). The events were not queued.`),
      );
    this.queuedBytes += byteCount;
    if (!this.isSending) setImmediate(() => void this.drain());
    this.isSending = true;
    const { promise, resolve, reject } = Promise.withResolvers<Receipt[]>();
    this.pending.push({ json, eventCount: events.length, byteCount, resolve, reject });
    return (this.lastAppend = promise);
  }

  /** Resolves once every append that has been added so far has succeeded or failed. */
  async waitUntilSettled(): Promise<void> {
    await this.lastAppend.catch(() => undefined);
  }

  private async drain(): Promise<void> {
    for (let batch; (batch = this.takeBatch()).length > 0;) {
      await this.sendBatch(batch);
      for (const { byteCount } of batch) this.queuedBytes -= byteCount;
    }
    this.isSending = false;
  }

  private takeBatch(): PendingAppend[] {
    const batcher = new Batcher<PendingAppend>(
      { maxCount: this.batchEventLimit, maxBytes: MAX_BATCH_BYTES },
      ({ byteCount }) => byteCount,
      ({ eventCount }) => eventCount,
    );
    const [batch = []] = batcher.split(this.pending.slice(this.nextIndex, this.nextIndex + this.batchEventLimit));
    this.nextIndex += batch.length;
    // Sent appends are removed only once they are half of the array, so that each is copied a bounded number of times.
    if (2 * this.nextIndex >= this.pending.length) {
      this.pending = this.pending.slice(this.nextIndex);
      this.nextIndex = 0;
    }
    return batch;
  }

  /** Sends `batch`. If the service rejects one event, only its append fails, and the others are sent again. */
  private async sendBatch(batch: readonly PendingAppend[]): Promise<void> {
    if (batch.length === 0) return;
    try {
      const receipts = await this.sendRequest(`[${batch.map(({ json }) => json).join(',')}]`);
      let start = 0;
      for (const append of batch) append.resolve(receipts.slice(start, (start += append.eventCount)));
      this.batchEventLimit = Math.min(MAX_BATCH_EVENTS, 2 * this.batchEventLimit);
    } catch (error) {
      if (!(error instanceof Refusal) || error.problem.item === undefined) {
        for (const append of batch) append.reject(error);
        return;
      }
      const { appendIndex, itemIndex } = findItem(batch, error.problem.item);
      this.batchEventLimit = Math.ceil(this.batchEventLimit / 2);
      await this.sendBatch(batch.slice(0, appendIndex));
      // A limit of the whole request may have been reached by the appends before this one.
      const isRetried = appendIndex > 0 && error.code === 'too-large';
      if (!isRetried) batch[appendIndex]?.reject(new Refusal({ ...error.problem, item: itemIndex }));
      const remaining = batch.slice(isRetried ? appendIndex : appendIndex + 1);
      while (remaining.length > 0) await this.sendBatch(remaining.splice(0, this.batchEventLimit));
    }
  }
}

/** Returns the index of the append that contains `batchItemIndex`, and the index of the item in that append. */
function findItem(batch: readonly PendingAppend[], batchItemIndex: number): { appendIndex: number; itemIndex: number } {
  let itemIndex = batchItemIndex;
  for (const [appendIndex, { eventCount }] of batch.entries()) {
    if (itemIndex < eventCount) return { appendIndex, itemIndex };
    itemIndex -= eventCount;
  }
  return { appendIndex: 0, itemIndex: 0 };
}

/** Splits `events`, which are JSON strings, into the fewest batches that fit within the request limits. */
export function splitIntoRequests(events: readonly string[]): Generator<string[]> {
  // A JSON array adds two brackets, and a comma for each event.
  const limits = { maxCount: MAX_REQUEST_EVENTS, maxBytes: MAX_REQUEST_BYTES - 2 };
  return new Batcher<string>(limits, (json) => Buffer.byteLength(json) + 1).split(events);
}
