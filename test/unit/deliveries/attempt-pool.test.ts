import { expect, test } from 'vitest';
import { AttemptPool } from '../../../src/modules/deliveries/attempt-pool.js';

test('a partition has one attempt in progress, and retries leave half of the pool to first attempts', () => {
  const pool = new AttemptPool({ concurrency: 4 });
  const tryStart = ([partition, failures]) => {
    const canStart = pool.canStart({ partition, failures });
    if (canStart) pool.add({ partition, failures }, new Promise(() => {}));
    return canStart;
  };
  const deliveries = [
    ['a', 1],
    ['a', 0],
    ['b', 1],
    ['c', 1],
    ['d', 0],
    ['e', 0],
    ['f', 0],
  ];
  expect(deliveries.map(tryStart)).toEqual([true, false, true, false, true, true, false]);
});

test('the rate limit allows one burst', () => {
  const pool = new AttemptPool({ concurrency: 4, rateLimit: { intervalMs: 3_600_000, burstSize: 2 } });
  expect([1, 2, 3].map(() => pool.tryConsumeRateLimit())).toEqual([true, true, false]);
});
