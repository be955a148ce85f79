import { expect, test } from 'vitest';
import { parseTimeBound, parseDuration, parseTime } from '../../../src/domain/time.js';

test.each([
  ['2026-08-24T21:00:00+08:00', '2026-08-24T13:00:00.000Z'],
  ['2026-08-24t21:00:00.123456789z', '2026-08-24T21:00:00.123Z'],
  ['2024-02-29T00:00:00-23:59', '2024-02-29T23:59:00.000Z'],
  ['2026-08-24T21:00:00.0999999999999Z', '2026-08-24T21:00:00.099Z'],
  ['2016-12-31T23:59:60Z', '2017-01-01T00:00:00.000Z'],
  ['0000-01-01T00:00:00Z', '0000-01-01T00:00:00.000Z'],
])('%s is parsed as %s', (text, utc) => expect(new Date(parseTime(text)).toISOString()).toBe(utc));

test.each([
  '2026-02-30T00:00:00Z',
  '2026-02-29T00:00:00Z',
  '2026-04-31T00:00:00Z',
  '2026-13-01T00:00:00Z',
  '2026-00-10T00:00:00Z',
  '2026-01-00T00:00:00Z',
  '2026-01-32T00:00:00Z',
  '2026-01-01T24:00:00Z',
  '2026-01-01T10:00:00',
  '2026-01-01',
])('%s is not a valid RFC 3339 time', (text) => expect(parseTime(text)).toBeUndefined());

test('a date in a query covers its whole UTC day', () => {
  expect(parseTimeBound('2026-08-24', 'end') - parseTimeBound('2026-08-24', 'start')).toBe(86_400_000 - 1);
});

test('a space before the offset is read as a + that URL decoding replaced', () => {
  expect(parseTimeBound('2026-08-24T21:00:00 08:00', 'start')).toBe(Date.UTC(2026, 7, 24, 13));
});

test.each([
  ['90s', 90_000],
  ['30m', 1_800_000],
  ['1.5h', 5_400_000],
  ['7d', 604_800_000],
])('the duration %s is %i ms', (text, durationMs) => expect(parseDuration(text)).toBe(durationMs));

test.each(['30', '-1h'])('%s is not a valid duration', (text) => expect(parseDuration(text)).toBeUndefined());
