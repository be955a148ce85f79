import { status, type ServiceError } from '@grpc/grpc-js';
import { getErrorCode, getErrorMessage, LedgerError } from '../../../domain/errors.js';
import type { NodeCredentials } from './node-credentials.js';

/** For each `exception` trailer that refuses a size: the server's setting, and the trailer that holds its value. */
const SIZE_LIMITS = new Map([
  [
    'maximum-append-size-exceeded',
    { subject: 'The request', setting: 'MaxAppendSize', trailer: 'maximum-append-size' },
  ],
  [
    'maximum-append-event-size-exceeded',
    { subject: 'An event', setting: 'MaxAppendEventSize', trailer: 'maximum-append-event-size' },
  ],
]);

/** A failure to reach the leader. The message names each node that was tried, with its cause. */
export class ConnectionError extends Error {
  constructor(
    message: string,
    readonly isRetryable: boolean,
  ) {
    super(message);
  }
}

/** Returns the `type` of an error of the client, such as `not-leader`. */
export function getErrorType(error: unknown): unknown {
  return (error as { type?: unknown } | undefined)?.type;
}

/** Returns a `too-large` error if the server refused an append for its size. */
export function findSizeError(error: unknown): LedgerError | undefined {
  // The client has no error type for the limit on one event, so the trailers are read from the gRPC error.
  const trailers = (error as { _raw?: Partial<ServiceError> } | undefined)?._raw?.metadata?.getMap() ?? {};
  const limit = SIZE_LIMITS.get(String(trailers.exception));
  if (!limit) return undefined;
  const maxBytes = trailers[limit.trailer];
  const value = maxBytes === undefined ? '' : `, which is ${String(maxBytes)} bytes`;
  const problem = `${limit.subject} exceeds the ${limit.setting} of EventStoreDB${value}.`;
  return new LedgerError('too-large', `${problem} Send less data, or raise that setting.`);
}

/** Returns the cause of a failed call on the channel of `credentials`, with the URL option that corrects it. */
export function describeCallError(error: unknown, credentials: NodeCredentials): string {
  if (credentials.handshakeError) return describeHandshakeError(credentials.handshakeError);
  if (getErrorCode(error) === status.DEADLINE_EXCEEDED) return 'no response before the timeout';
  const message = getErrorMessage(error);
  if (!message.includes('No connection established')) return message;
  if (credentials.hasConnected && !credentials._isSecure())
    return 'closed the connection before the HTTP/2 handshake (if the node uses TLS, remove tls=false from the URL)';
  if (message.includes('ECONNREFUSED')) return 'connection refused';
  return /Last error: (?:Error: )?(.*?)\.? Resolution note/.exec(message)?.[1] ?? message;
}

function describeHandshakeError(error: Error): string {
  const code = String(getErrorCode(error));
  if (/SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)|CERT_SIGNATURE_FAILURE/.test(code))
    return `the certificate is not signed by a trusted CA (${code}; set tlsCAFile in the URL to the CA's certificate)`;
  if (/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/.test(code))
    return 'did not respond with TLS (if the node runs in insecure mode, add tls=false to the URL)';
  return `the TLS handshake failed: ${error.message.trim()}`;
}
