import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getErrorMessage, LedgerError } from '../../domain/errors.js';
import { Refusal } from '../../sdk/errors.js';
import { createClient } from '../support/client.js';

export interface FailuresProxy extends Disposable {
  /** The base URL, which includes a random path. Undefined if this process may not listen on the loopback address. */
  url: string | undefined;
}

/**
 * Forwards `GET /v1/failures`, and no other request, with this process's API key. A gate's script inherits no
 * credential, and `gatebook failures` inside the script uses this proxy instead.
 */
export async function startFailuresProxy(): Promise<FailuresProxy> {
  const basePath = `/${randomUUID()}`;
  const server = createServer(({ method, url = '' }, response) => {
    const target = URL.parse(url, 'http://127.0.0.1');
    if (method !== 'GET' || target?.pathname !== `${basePath}/v1/failures`) response.writeHead(404).end();
    else
      void fetchFailures(target.searchParams).then(({ status, type, body }) =>
        response.writeHead(status, { 'content-type': type }).end(JSON.stringify(body)),
      );
  });
  const url = await once(server.listen(0, '127.0.0.1'), 'listening').then(
    () => `http://127.0.0.1:${(server.address() as AddressInfo).port}${basePath}`,
    () => undefined,
  );
  return { url, [Symbol.dispose]: () => server.close().closeAllConnections() };
}

async function fetchFailures(query: URLSearchParams): Promise<{ status: number; type: string; body: unknown }> {
  try {
    const body = await createClient().get('/v1/failures', Object.fromEntries(query));
    return { status: 200, type: 'application/json', body };
  } catch (error) {
    const problem =
      error instanceof Refusal ? error.problem : new LedgerError('unavailable', getErrorMessage(error)).toProblem();
    return { status: problem.status, type: 'application/problem+json', body: problem };
  }
}
