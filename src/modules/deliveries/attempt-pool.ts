import type { DueDelivery } from '../../../projections/deliveries/queries.js';
import type { DeliveryTarget } from './delivery-target.js';

/** While an attempt has been in progress for this long, further attempts start without waiting for it. */
const SLOW_ATTEMPT_MS = 500;

interface ActiveAttempt {
  startedMs: number;
  isRetry: boolean;
  completion: Promise<void>;
}

/**
 * The attempts in progress for one target. A target that answers quickly receives one message at a time, in order.
 * Only a slow attempt makes the pool concurrent, so that it does not delay the other partitions.
 */
export class AttemptPool {
  /** In the order in which they started. */
  private readonly attemptsByPartition = new Map<string, ActiveAttempt>();
  /** The time at which the rate limit allows a whole burst again. */
  private refilledMs = 0;

  constructor(private readonly limits: Pick<DeliveryTarget, 'concurrency' | 'rateLimit'>) {}

  get activePartitions(): string[] {
    return [...this.attemptsByPartition.keys()];
  }

  /** Retries may use only half of the pool, so that accounts that keep timing out cannot fill it. */
  canStart({ partition, failures }: DueDelivery): boolean {
    const { concurrency } = this.limits;
    const attempts = [...this.attemptsByPartition.values()];
    if (this.attemptsByPartition.has(partition) || attempts.length >= concurrency) return false;
    return failures === 0 || attempts.filter(({ isRetry }) => isRetry).length < concurrency / 2;
  }

  /** Counts one request against the rate limit. Returns false if the limit allows none now. */
  tryConsumeRateLimit(): boolean {
    const { intervalMs = 0, burstSize = 1 } = this.limits.rateLimit ?? {};
    const nowMs = performance.now();
    if (this.refilledMs - nowMs > (burstSize - 1) * intervalMs) return false;
    this.refilledMs = Math.max(this.refilledMs, nowMs) + intervalMs;
    return true;
  }

  /** `attempt` must not reject. */
  add({ partition, failures }: DueDelivery, attempt: Promise<void>): void {
    const completion = attempt.then(() => void this.attemptsByPartition.delete(partition));
    this.attemptsByPartition.set(partition, { startedMs: performance.now(), isRetry: failures > 0, completion });
  }

  /** Resolves when no attempt is in progress, or the oldest one is slow. */
  async waitUntilIdleOrSlow(): Promise<void> {
    for (;;) {
      const [oldest] = this.attemptsByPartition.values();
      const remainingMs = oldest ? oldest.startedMs + SLOW_ATTEMPT_MS - performance.now() : 0;
      if (remainingMs <= 0) return;
      await this.waitForCompletion(remainingMs);
    }
  }

  /** Resolves when any attempt in progress completes, or after `timeoutMs`. */
  async waitForCompletion(timeoutMs: number): Promise<void> {
    const { promise: timeout, resolve } = Promise.withResolvers<undefined>();
    const timer = setTimeout(() => resolve(undefined), timeoutMs);
    await Promise.race([timeout, ...this.listCompletions()]);
    clearTimeout(timer);
  }

  async waitUntilIdle(): Promise<void> {
    await Promise.all(this.listCompletions());
  }

  private listCompletions(): Promise<void>[] {
    return Array.from(this.attemptsByPartition.values(), ({ completion }) => completion);
  }
}
