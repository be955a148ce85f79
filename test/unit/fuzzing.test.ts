import { expect, test } from 'vitest';
import { fuzzTarget } from '../support/fuzzing/fuzz.js';
import { FUZZ_TARGETS } from '../support/fuzzing/targets.js';
import { Random } from '../support/seeded-random.js';

test.each(FUZZ_TARGETS)('$name: a mutated input is read, or else is rejected with a message', async (target) => {
  const { acceptedCount, findings } = await fuzzTarget(target, new Random('1'), 300);
  expect(findings).toEqual([]);
  expect(acceptedCount).toBeGreaterThan(0);
});
