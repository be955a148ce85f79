import type { FastifyRequest } from 'fastify';
import { LedgerError } from '../../domain/errors.js';
import { quoteForMessage } from '../../domain/text.js';

const CONSOLE_HEADER = 'x-gatebook-console';

/** Prevents CSRF: another site can make a browser send the cookie, but cannot set or forge these headers. */
export function assertSameOrigin({ method, headers }: FastifyRequest): void {
  const site = headers['sec-fetch-site'] ?? 'none';
  const isSameOrigin = site === 'same-origin' || site === 'none';
  if (isSameOrigin && (method === 'GET' || headers[CONSOLE_HEADER] !== undefined)) return;
  const detail = 'A session cookie requires a same-origin request and, except for GET, the X-Gatebook-Console header.';
  throw new LedgerError('forbidden', detail);
}

/**
 * Throws if the console header is `holder=NAME`, URL-encoded, and NAME is not `principalName`. All tabs of a browser
 * share the cookie, so a sign-in in one tab changes the principal of requests from the others.
 */
export function assertExpectedHolder({ headers }: FastifyRequest, principalName: string): void {
  const header = headers[CONSOLE_HEADER];
  const expectedName = typeof header === 'string' ? new URLSearchParams(header).get('holder') : null;
  if (expectedName === null || expectedName === principalName) return;
  const detail = `The request expects the holder ${quoteForMessage(expectedName)}, but the session belongs to ${quoteForMessage(principalName)}. Nothing was recorded.`;
  throw new LedgerError('session-changed', detail);
}
