import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

type Fault = 'drop-request' | 'drop-response' | 'hold-request' | 'hold-response';

/**
 * Starts a proxy in front of `upstream.url`. `getFault` receives each request as `METHOD /path`, and can return a fault:
 * `drop` resets the connection, and `hold` never responds. A `response` fault occurs after the service has responded.
 */
export async function openHttpProxy(upstream) {
  const proxy = {
    url: '',
    upstream,
    requests: [] as string[],
    getFault: (() => undefined) as (request: string) => Fault | false | undefined,
    [Symbol.dispose]() {
      server.close().closeAllConnections();
    },
  };
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const requestLine = `${method} ${url.split('?')[0]}`;
    proxy.requests.push(requestLine);
    const fault = proxy.getFault(requestLine);
    try {
      const body = await buffer(request);
      if (fault === 'hold-request') return;
      if (fault === 'drop-request') return void response.destroy();
      const reply = await fetch(proxy.upstream.url + url, {
        method,
        headers: {
          authorization: headers.authorization,
          ...(body.length > 0 && { 'content-type': 'application/json' }),
        },
        body: body.length > 0 ? body : undefined,
      });
      const replyBody = await reply.bytes();
      if (fault === 'drop-response') response.destroy();
      else if (!fault)
        response.writeHead(reply.status, { 'content-type': reply.headers.get('content-type') }).end(replyBody);
    } catch {
      response.destroy();
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  proxy.url = `http://127.0.0.1:${server.address().port}`;
  return proxy;
}
