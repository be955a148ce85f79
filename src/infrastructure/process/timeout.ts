import { Script } from 'node:vm';
import { UserError } from '../../domain/errors.js';

let script: Script | undefined;

/** Runs the synchronous `callback`, such as a backtracking regular expression, and interrupts it at `timeoutMs`. */
export function runWithTimeout<Result>(timeoutMs: number, callback: () => Result): Result {
  try {
    return (script ??= new Script('callback()')).runInNewContext({ callback }, { timeout: timeoutMs }) as Result;
  } catch (error) {
    // The error is created in the VM context, so `instanceof Error` is false here.
    const isTimeout = (error as { code?: string }).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
    throw isTimeout ? new UserError(`The operation timed out after ${timeoutMs / 1000} s.`) : error;
  }
}
