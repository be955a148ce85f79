import { Cron } from 'croner';
import { DAY_MS, HOUR_MS } from '../time.js';

const LEAP_CYCLE_MS = (4 * 365 + 1) * DAY_MS;

export interface Schedule {
  /** A cron expression with five fields, or six with the seconds first. */
  schedule: string;
  timeZone: string;
}

/** Returns the first due time after `afterMs`. Throws if `schedule` or `timeZone` is invalid. */
export function getNextDueMs({ schedule, timeZone }: Schedule, afterMs: number): number | undefined {
  const cron = new Cron(schedule, { timezone: timeZone });
  // In the hour that repeats when daylight saving time ends, croner can return the first, already past, occurrence.
  for (let fromMs = afterMs; ; fromMs += 60_000) {
    const dueMs = cron.nextRun(new Date(fromMs))?.getTime();
    if (dueMs === undefined || dueMs > afterMs) return dueMs;
  }
}

/**
 * Returns the default `maxAge` for `schedule`: its longest interval (at least a day), plus two hours. A schedule that
 * skips days is therefore not overdue on those days. Intervals are measured in wall-clock time, and the two hours cover
 * a daylight saving change.
 */
export function computeMaxAge({ schedule }: Schedule, nowMs: number): string {
  const cron = new Cron(schedule, { utcOffset: 0 });
  const getNextDayStartMs = (timeMs: number): number => (Math.floor(timeMs / DAY_MS) + 1) * DAY_MS;
  const getFirstDueMs = (dayStartMs: number): number | undefined => cron.nextRun(new Date(dayStartMs - 1))?.getTime();
  let dueMs = getFirstDueMs(getNextDayStartMs(nowMs)) ?? nowMs;
  // A cron expression has the same times on each day on which it is due, so the loop takes one step for each such day.
  const dailySpanMs = (cron.previousRuns(1, new Date(getNextDayStartMs(dueMs)))[0]?.getTime() ?? dueMs) - dueMs;
  let maxIntervalMs = DAY_MS;
  for (const endMs = dueMs + LEAP_CYCLE_MS; dueMs < endMs;) {
    const nextMs = getFirstDueMs(getNextDayStartMs(dueMs));
    if (nextMs === undefined) break;
    maxIntervalMs = Math.max(maxIntervalMs, nextMs - dueMs - dailySpanMs);
    dueMs = nextMs;
  }
  return `${Math.ceil(maxIntervalMs / HOUR_MS) + 2}h`;
}

/** Returns true for UTC and for an IANA name such as Asia/Shanghai. Abbreviations and offsets are rejected. */
export function isTimeZoneName(timeZone: string): boolean {
  try {
    new Intl.DateTimeFormat('en-US', { timeZone });
    return /^UTC$|\//i.test(timeZone);
  } catch {
    return false;
  }
}
