import { TestLedger } from './ledger.js';

/** Starts a ledger for `await using`. Unlike `startLedger`, it works in a concurrent test, which has no global hooks. */
export async function openScopedLedger(env = {}) {
  const ledger = await new TestLedger().open(env);
  return Object.assign(ledger, { [Symbol.asyncDispose]: () => ledger.stop() });
}

/** Resolves if a service starts with `env`, and stops it again. Rejects with the service's stderr otherwise. */
export async function startAndStopLedger(env) {
  await (await new TestLedger().open(env)).stop();
}

/** Starts a scoped second instance with the database, configuration, signing key and admin key of `ledger`. */
export function openSecondInstance(ledger) {
  return openScopedLedger({ ...ledger.env, ...ledger.createSecondInstanceEnv() });
}
