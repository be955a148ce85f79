import { DAY_MS, HOUR_MS } from '../time.js';
import type { AbandonCause, DeliveryFailed } from './events.js';

const FIRST_DELAY_MS = 1000;
const BACKOFF_FACTOR = 4;
const MAX_DELAY_MS = 4 * HOUR_MS;
/** A delay is lengthened by a random fraction up to this value, so that retries do not arrive together. */
const MAX_JITTER = 0.25;
/** A delivery is abandoned only when both limits are reached, so neither downtime nor restarts exhaust its retries. */
const RETRY_PERIOD_MS = 3 * DAY_MS;
const MIN_ATTEMPT_COUNT = 8;

const MAX_RETRY_AFTER_MS = DAY_MS;
/** The statuses that pause the whole target, each with the pause that applies without a `Retry-After` header. */
const DEFAULT_PAUSE_MS: Record<number, number> = { 429: 1000, 502: 250, 503: 250, 504: 250 };
/** Slack's statuses for an invalid payload, a prohibited action, and a revoked URL or deleted channel. */
const PERMANENT_SLACK_STATUSES = new Set([400, 403, 404]);

/** What a failed attempt revealed about the delivery and its target. */
export interface FailureDetails {
  abandoned?: AbandonCause;
  retryAfterMs?: number;
  pauseMs?: number;
  /** Set if no later message may be sent to this endpoint, for `pauseMs` or because it is gone. */
  endpoint?: string;
  mayHaveArrived?: true;
}

export class DeliveryError extends Error {
  constructor(
    message: string,
    readonly details: FailureDetails,
  ) {
    super(message);
  }
}

type RetryDecision = Pick<DeliveryFailed, 'abandoned' | 'retryDelayMs'>;

/** Decides whether and when to retry after attempt number `attemptCount` failed. `random` is in [0, 1). */
export function decideRetry(
  { abandoned, retryAfterMs = 0 }: FailureDetails,
  { attemptCount, ageMs }: { attemptCount: number; ageMs: number },
  random: number,
): RetryDecision {
  if (abandoned) return { abandoned };
  if (attemptCount >= MIN_ATTEMPT_COUNT && ageMs >= RETRY_PERIOD_MS) return { abandoned: 'exhausted' };
  const backoffMs = Math.min(FIRST_DELAY_MS * BACKOFF_FACTOR ** (attemptCount - 1), MAX_DELAY_MS);
  return { retryDelayMs: Math.round(Math.max(backoffMs, retryAfterMs) + backoffMs * MAX_JITTER * random) };
}

/** Interprets a response without a 2xx status from `endpoint`, as Standard Webhooks and Slack specify. */
export function classifyResponse(
  { status, headers }: Pick<Response, 'status' | 'headers'>,
  { endpoint, isSlack }: { endpoint: string; isSlack: boolean },
  nowMs: number,
): FailureDetails {
  if (status === 410) return { abandoned: 'gone', endpoint };
  if (isSlack && PERMANENT_SLACK_STATUSES.has(status)) return { abandoned: 'rejected' };
  const retryAfterMs = parseRetryAfter(headers.get('retry-after') ?? '', nowMs);
  const defaultPauseMs = DEFAULT_PAUSE_MS[status];
  if (defaultPauseMs === undefined) return { retryAfterMs };
  // A gateway reports that it lost the receiver's response, not that the receiver did nothing.
  const mayHaveArrived = status === 502 || status === 504 || undefined;
  return { retryAfterMs, pauseMs: Math.max(retryAfterMs ?? 0, defaultPauseMs), endpoint, mayHaveArrived };
}

/** Parses either form of RFC 9110, section 10.2.3: seconds, or an HTTP date. Returns undefined if `value` is neither. */
function parseRetryAfter(value: string, nowMs: number): number | undefined {
  const isSeconds = /^\d+(\.\d+)?$/.test(value);
  // An HTTP date is in UTC, also in the obsolete format that names no zone.
  const delayMs = isSeconds ? Number(value) * 1000 : Date.parse(value.replace(/( GMT)?$/, ' GMT')) - nowMs;
  return delayMs >= 0 ? Math.ceil(Math.min(delayMs, MAX_RETRY_AFTER_MS)) : undefined;
}
