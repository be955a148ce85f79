import { LedgerError } from '../../domain/errors.js';
import type { LedgerStateReader } from './append-handler.js';
import { createOutcomeUnknownError } from './writer-connection.js';

const REQUEST_TIMEOUT_MS = 10_000;
const OUTAGE_CHECK_INTERVAL_MS = 100;

interface PendingRequest {
  buildEvents: (stateReader: LedgerStateReader) => unknown;
  resolve(receipts: unknown): void;
  reject(error: unknown): void;
}

/**
 * Returns a copy of `request` that expires if it is pending during an outage of `store`, REQUEST_TIMEOUT_MS or more
 * after this call. An expired request is rejected and builds no more events. `onExpire` must remove it from the queue.
 */
export function addRequestDeadline<Request extends PendingRequest>(
  request: Request,
  store: { readonly outageCause: string | undefined },
  onExpire: () => void,
): Request {
  let hasBuiltEvents = false;
  let expiryError: LedgerError | undefined;
  const expireDuringOutage = (): void => {
    const cause = store.outageCause;
    if (cause === undefined) return void (timer = setTimeout(expireDuringOutage, OUTAGE_CHECK_INTERVAL_MS));
    // Events that were built may be in a commit that still succeeds.
    expiryError = hasBuiltEvents ? createOutcomeUnknownError(cause) : new LedgerError('unavailable', cause);
    onExpire();
    request.reject(expiryError);
  };
  let timer = setTimeout(expireDuringOutage, REQUEST_TIMEOUT_MS);

  return {
    ...request,
    buildEvents: (stateReader: LedgerStateReader) => {
      if (expiryError) throw expiryError;
      hasBuiltEvents = true;
      return request.buildEvents(stateReader);
    },
    resolve: (receipts: unknown) => {
      clearTimeout(timer);
      if (!expiryError) request.resolve(receipts);
    },
    reject: (error: unknown) => {
      clearTimeout(timer);
      if (!expiryError) request.reject(error);
    },
  };
}
