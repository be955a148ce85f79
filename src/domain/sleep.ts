import { setTimeout as sleep } from 'node:timers/promises';

/** Resolves with true after `delayMs`, or with false as soon as `signal` is aborted. */
export function sleepUnlessAborted(delayMs: number, signal: AbortSignal | undefined): Promise<boolean> {
  return sleep(delayMs, true, { signal }).catch(() => false);
}

/** Calls `poll`, with `intervalMs` between calls, until it returns a value other than undefined or throws. */
export async function pollUntil<Result>(intervalMs: number, poll: () => Promise<Result | undefined>): Promise<Result> {
  for (;;) {
    const result = await poll();
    if (result !== undefined) return result;
    await sleep(intervalMs);
  }
}
