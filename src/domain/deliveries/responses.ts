import type { AbandonCause, Topic } from './events.js';

interface OutboxEntry {
  /** The seq of the event that caused the delivery. */
  seq: number;
  topic: Topic;
  target: string;
  account: string | null;
  /** The number of failed attempts since the delivery was queued or resent. */
  failures: number;
  /** Why the last attempt failed. Null before the first failure, and after an erasure. */
  reason: string | null;
}

export interface PendingDelivery extends OutboxEntry {
  /** The earliest time of the next attempt. Null before the first failure. */
  retryTime: string | null;
}

/** A delivery that is no longer retried. */
export interface DeadLetter extends OutboxEntry {
  abandoned: AbandonCause;
  abandonedTime: string;
  /** True for a note that cannot be resent, because it could overwrite a newer note of its account. */
  superseded: boolean;
}
