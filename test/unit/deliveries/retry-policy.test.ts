import { expect, test } from 'vitest';
import { classifyResponse, decideRetry } from '../../../src/domain/deliveries/retry-policy.js';
import { DAY_MS } from '../../../src/domain/time.js';

const NOW_MS = Date.parse('2031-03-01T00:00:00Z');

function classifyStatus(status, retryAfter?, isSlack = false) {
  const headers = new Headers(retryAfter === undefined ? {} : { 'retry-after': retryAfter });
  return classifyResponse({ status, headers }, { endpoint: 'e', isSlack }, NOW_MS);
}

test.each([
  [1, 1000, 1250],
  [3, 16_000, 20_000],
  [2000, 14_400_000, 18_000_000],
])('the delay after attempt %i is between %i and %i ms', (attemptCount, minDelayMs, maxDelayMs) => {
  const delaysMs = [0, 1].map((random) => decideRetry({}, { attemptCount, ageMs: 0 }, random).retryDelayMs);
  expect(delaysMs).toEqual([minDelayMs, maxDelayMs]);
});

test.each([
  [8, 3 * DAY_MS, 'exhausted'],
  [7, 30 * DAY_MS, undefined],
  [100, 3 * DAY_MS - 1, undefined],
])('after attempt %i at the age of %i ms, the abandon cause is %s', (attemptCount, ageMs, expectedCause) => {
  expect(decideRetry({}, { attemptCount, ageMs }, 0).abandoned).toBe(expectedCause);
});

test.each([
  ['30', 30_000],
  ['Sat, 01 Mar 2031 00:02:00 GMT', 120_000],
  ['Sat Mar  1 00:02:00 2031', 120_000],
  ['9'.repeat(400), DAY_MS],
  ['Wed, 01 Jan 2020 00:00:00 GMT', 1000],
  ['-5', 1000],
  ['soon', 1000],
  [undefined, 1000],
])('a 429 with Retry-After %s pauses the target for %i ms', (retryAfter, pauseMs) => {
  expect(classifyStatus(429, retryAfter)).toMatchObject({ pauseMs, endpoint: 'e' });
});

test('Retry-After on a status that does not indicate overload delays only that delivery', () => {
  const details = classifyStatus(404, '60');
  expect(details).toEqual({ retryAfterMs: 60_000 });
  expect(decideRetry(details, { attemptCount: 1, ageMs: 0 }, 0)).toEqual({ retryDelayMs: 60_000 });
});

test('only Slack makes a 400, 403 or 404 permanent', () => {
  const listCauses = (isSlack) =>
    [400, 403, 404, 410, 500].map((status) => classifyStatus(status, undefined, isSlack).abandoned);
  expect(listCauses(true)).toEqual(['rejected', 'rejected', 'rejected', 'gone', undefined]);
  expect(listCauses(false)).toEqual([undefined, undefined, undefined, 'gone', undefined]);
});
