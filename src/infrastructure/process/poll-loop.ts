import { getErrorMessage } from '../../domain/errors.js';
import { sleepUnlessAborted } from '../../domain/sleep.js';
import type { Logger } from '../logger.js';

export interface PollOptions {
  /** Names the task in the warning that is logged when a poll throws. */
  name: string;
  intervalMs: number;
  /** If set, the delay doubles after each consecutive failure, up to this limit. */
  maxBackoffMs?: number;
  delayFirstPoll?: boolean;
}

/** Resolves with `failed`, with the delay before the next poll in milliseconds, or with nothing for `intervalMs`. */
export type Poll = () => Promise<number | 'failed' | undefined> | Promise<void>;

/** Calls `poll` repeatedly until `signal` is aborted. An error in one poll is logged, and does not end the loop. */
export async function runPollLoop(
  options: PollOptions,
  signal: AbortSignal,
  logger: Logger,
  poll: Poll,
): Promise<void> {
  const { name, intervalMs, maxBackoffMs = intervalMs } = options;
  let delayMs = options.delayFirstPoll ? intervalMs : 0;
  while (await sleepUnlessAborted(delayMs, signal)) {
    const result = await poll().catch((error: unknown) => {
      if (!signal.aborted) logger.warn({ error: getErrorMessage(error) }, `${name} failed`);
      return 'failed' as const;
    });
    delayMs = result === 'failed' ? Math.min(2 * Math.max(delayMs, intervalMs), maxBackoffMs) : (result ?? intervalMs);
  }
}
