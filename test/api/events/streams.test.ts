import { once } from 'node:events';
import { get } from 'node:http';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { createAccountEvent, createCustomEvent, createProposalEvent } from '../../support/events.js';
import { useSharedLedger } from '../../support/ledger.js';

// The service would abort at this heap limit if each unread stream retained a page of records.
const ledger = useSharedLedger(() => ({ NODE_OPTIONS: '--max-old-space-size=256' }));

// The log is larger than a socket's buffers, so a stream that is not read cannot finish.
beforeAll(async () => {
  const smallEvents = Array(20).fill(createCustomEvent());
  const largeEvents = Array(20).fill(createCustomEvent({ text: 'x'.repeat(500_000) }));
  await ledger.append(createAccountEvent('nimbus'), createProposalEvent('p-1', 'nimbus'));
  for (let round = 0; round < 2; round++) await ledger.append(...smallEvents, ...largeEvents);
});

/** Sends a GET on its own connection. Resolves with the response, whose body is not read. */
async function openResponse({ key }, path) {
  const request = get(ledger.url + path, { agent: false, headers: { authorization: `Bearer ${key}` } });
  onTestFinished(() => void request.destroy());
  const [response] = await once(
    request.on('error', () => {}),
    'response',
  );
  return response.on('error', () => {});
}

async function getStatus(client, path) {
  const response = await openResponse(client, path);
  response.destroy();
  return response.statusCode;
}

/** Returns the messages of the first `size` records. */
async function readTailText(client, size) {
  const chunks = [];
  for await (const chunk of (await openResponse(client, '/v1/tail?after=-1')).setEncoding('utf8')) {
    chunks.push(chunk);
    if (
      chunks
        .slice(-2)
        .join('')
        .endsWith(`\n\nid: ${size - 1}\n\n`)
    )
      break;
  }
  return chunks.join('');
}

test('a tail sends every record once and in order, whatever their sizes', async () => {
  const size = await ledger.getSize();
  const text = await readTailText(ledger, size);
  const seqs = text.split('\n').flatMap((line) => (line.startsWith('data: ') ? JSON.parse(line.slice(6)).seq : []));
  expect(seqs).toEqual(Array.from({ length: size }, (_, seq) => seq));
});

test('tails of large records that are not read fit in a small heap', async () => {
  const client = await ledger.createClient('idle-reader', 'auditor');
  await Promise.all(Array.from({ length: 32 }, () => openResponse(client, '/v1/tail?after=-1')));
  // The streams of one key read in turn, so the others have filled their sockets when this one reaches the end.
  expect((await readTailText(client, await ledger.getSize())).length).toBeGreaterThan(20_000_000);
});

test.each([
  ['tails', '/v1/tail', 64],
  ['exports', '/v1/export', 4],
])("a key's %s are limited until one closes, and another key is not affected", async (name, path, limit) => {
  const client = await ledger.createClient(name, 'auditor');
  const responses = await Promise.all(Array.from({ length: limit }, () => openResponse(client, path)));
  expect(responses.map(({ statusCode }) => statusCode)).toEqual(Array(limit).fill(200));
  expect(await client.get(path)).toMatchObject({
    status: 503,
    body: { code: 'overloaded', detail: expect.stringContaining(`at most ${limit} open`) },
  });
  expect(await getStatus(ledger, path)).toBe(200);
  responses[0].destroy();
  await vi.waitUntil(async () => (await getStatus(client, path)) === 200, 10_000);
});

test.each([
  ['/v1/tail', '?after=-1'],
  ['/v1/export', ''],
])('a response of %s that is not being read is closed when its key is revoked', async (route, query) => {
  const name = `revoked-${route.slice(4)}`;
  await openResponse(await ledger.createClient(name, 'auditor'), route + query);
  await ledger.delete(`/v1/keys/${name}`);
  // The service logs a request when its response closes. The stall timeout is longer than this wait.
  const logEntry = `"route":"${route}","status":200,"key":"${name}"`;
  await vi.waitUntil(() => ledger.process.output.stdout.includes(logEntry), 20_000);
});

test("a key's long polls are limited until their clients disconnect, and end when the key is revoked", async () => {
  const client = await ledger.createClient('waiter', 'writer');
  const path = '/v1/proposals/p-1?wait=55s';
  const options = { agent: false, headers: { authorization: `Bearer ${client.key}` } };
  const requests = Array.from({ length: 1001 }, () => get(ledger.url + path, options).on('error', () => {}));
  const responses = requests.map((request) => new Promise((resolve) => request.once('response', resolve)));
  expect((await Promise.race(responses)).statusCode).toBe(503);
  expect((await ledger.get('/v1/proposals/p-1?wait=0.1s')).status).toBe(200);

  const waitingIndex = requests.findIndex((request) => !request.res);
  for (const request of requests.toSpliced(waitingIndex, 1)) request.destroy();
  await vi.waitUntil(async () => (await client.get('/v1/proposals/p-1?wait=0.1s')).status === 200, 20_000);
  await ledger.delete('/v1/keys/waiter');
  expect((await responses[waitingIndex]).statusCode).toBe(401);
});
