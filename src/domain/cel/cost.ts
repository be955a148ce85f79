import { formatNumber } from '../text.js';

// Cost is counted in steps and not in time, so that every instance and the backtest reach the same verdict. A step is
// about the work of one field access. Callers charge before they do the work.

const MAX_STEPS = 250_000;
const CHARACTERS_PER_STEP = 32;

interface Meter {
  remainingSteps: number;
  cache?: Map<unknown, unknown>;
}

// Evaluation is synchronous, so the current meter does not need to be passed to every operator.
let meter: Meter = { remainingSteps: 0 };

let totalStepCount = 0;

/** Returns the steps that all evaluations have taken. The difference of two calls is the cost of the work between them. */
export const getTotalStepCount = (): number => totalStepCount;

/** Runs `callback` with a budget of `MAX_STEPS` and an empty cache. */
export function runMetered<Result>(callback: () => Result): Result {
  const outerMeter = meter;
  meter = { remainingSteps: MAX_STEPS };
  try {
    return callback();
  } finally {
    totalStepCount += MAX_STEPS - Math.max(0, meter.remainingSteps);
    meter = outerMeter;
  }
}

/** Throws if the budget is exceeded. The error is not a `CelError`, so `||` and `exists` cannot discard it. */
export function chargeSteps(stepCount: number): void {
  meter.remainingSteps -= stepCount;
  if (meter.remainingSteps < 0)
    throw new Error(`The condition exceeds the cost limit of ${formatNumber(MAX_STEPS)} steps`);
}

/** Charges for reading or copying `characterCount` characters or bytes. */
export function chargeCharacters(characterCount: number): void {
  chargeSteps(Math.floor(characterCount / CHARACTERS_PER_STEP));
}

/** Caches a result for one evaluation. A cache that lived longer would make the cost depend on earlier evaluations. */
export function getCachedResult<Key, Result>(key: Key, compute: (key: Key) => Result): Result {
  meter.cache ??= new Map();
  return (meter.cache as Map<Key, Result>).getOrInsertComputed(key, compute);
}
