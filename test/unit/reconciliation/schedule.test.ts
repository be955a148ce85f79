import { expect, test } from 'vitest';
import { computeMaxAge, getNextDueMs } from '../../../src/domain/reconciliation/schedule.js';

test.each([
  ['America/New_York', '30 2 * * *'],
  ['America/New_York', '30 1 * * *'],
  ['Europe/Berlin', '30 2 * * *'],
  ['Australia/Lord_Howe', '15 2 * * *'],
  ['Europe/London', '0 21 * * *'],
  ['America/Santiago', '30 23 * * *'],
])('in %s, the schedule %s is due exactly once on each day of a year', (timeZone, schedule) => {
  const dateFormat = new Intl.DateTimeFormat('en-CA', { timeZone });
  for (const runDurationMs of [5, 50 * 60_000]) {
    const dueDates = [];
    for (let timeMs = Date.UTC(2026, 0, 1, 12); dueDates.length < 365; timeMs += runDurationMs) {
      timeMs = getNextDueMs({ schedule, timeZone }, timeMs);
      dueDates.push(dateFormat.format(timeMs));
    }
    expect(new Set(dueDates).size).toBe(365);
    expect(Temporal.PlainDate.from(dueDates[0]).until(dueDates.at(-1)).days).toBe(364);
  }
});

test.each([
  ['0 9-17 * * 1-5', '66h'],
  ['* 9-17 * * 1-5', '66h'],
  ['0 0,23 * * 1-5', '51h'],
  ['*/5 * * * * *', '26h'],
  ['0 21 * * *', '26h'],
  ['0 0 1 * *', '746h'],
  ['0 0 * 1-11 *', '770h'],
  ['0 0 29 2 *', '35066h'],
])('the default maxAge of the schedule %s is %s, whenever the service starts', (schedule, maxAge) => {
  for (const time of ['2027-01-05T09:00:05Z', '2027-01-08T17:00:05Z', '2027-06-13T23:59:59Z'])
    expect(computeMaxAge({ schedule, timeZone: 'Europe/Berlin' }, Date.parse(time))).toBe(maxAge);
});

test('a time that a daylight saving change skips is due when the clocks change', () => {
  const dueMs = getNextDueMs({ schedule: '30 2 * * *', timeZone: 'Europe/Berlin' }, Date.parse('2026-03-28T12:00:00Z'));
  expect(dueMs).toBe(Date.parse('2026-03-29T03:00:00+02:00'));
});
