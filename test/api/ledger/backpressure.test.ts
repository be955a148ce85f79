import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import {
  blockLogWrites,
  getQueuedBytes,
  waitForBlockedWriter,
  waitForQueuedBytes,
} from '../../support/backpressure.js';
import { createAccountEvent, createCustomEvent, createProposalEvent } from '../../support/events.js';
import { useSharedLedger } from '../../support/ledger.js';

const ledger = useSharedLedger();

const createLargeBatch = () => Array(20).fill(createCustomEvent({ text: 'x'.repeat(400_000) }));

test('a full append queue responds 503 with Retry-After, and every accepted request is recorded', async () => {
  const initialSize = await ledger.getSize();
  const unblockWrites = await blockLogWrites(ledger);
  const body = JSON.stringify(createLargeBatch());
  const responses = Array.from({ length: 9 }, () => ledger.post('/v1/events', body));
  const rejectedResponse = await Promise.race(responses);
  expect(rejectedResponse).toMatchObject({ status: 503, body: { code: 'overloaded' } });
  expect(rejectedResponse.headers.get('retry-after')).toBe('1');

  await unblockWrites();
  const acceptedCount = (await Promise.all(responses)).filter(({ status }) => status === 201).length;
  expect(acceptedCount).toBeGreaterThan(0);
  const expectedSize = initialSize + 20 * acceptedCount;
  expect(await ledger.getSize()).toBe(expectedSize);

  // Records of this size reach the byte limit of a page long before its `limit`.
  const { items, next } = await ledger.read(`/v1/events?limit=1000&cursor=${initialSize - 1}`);
  expect(items.length).toBeLessThan(30);
  expect(next).toBe(String(items.at(-1).seq));
  expect(await ledger.listAll('/v1/events')).toHaveLength(expectedSize);
});

test('a queued append is rejected if its key is revoked first', async () => {
  const agent = await ledger.createClient('agent', 'writer');
  await agent.append(createCustomEvent());
  const unblockWrites = await blockLogWrites(ledger);
  const revocation = ledger.delete('/v1/keys/agent');
  await waitForBlockedWriter(ledger);
  const queuedAppend = agent.post('/v1/events', createCustomEvent());
  await waitForQueuedBytes(ledger, 1024);
  await unblockWrites();
  expect((await revocation).status).toBe(204);
  expect((await queuedAppend).status).toBe(401);
});

/** Starts an append that declares 16 MiB, and sends only `byteCount` bytes of it. */
async function startUpload({ key }, byteCount) {
  const headers = {
    authorization: `Bearer ${key}`,
    'content-type': 'application/json',
    'content-length': 16 * 2 ** 20,
    expect: '100-continue',
  };
  const upload = request(`${ledger.url}/v1/events`, { method: 'POST', headers }).on('error', () => {});
  onTestFinished(() => void upload.destroy());
  await once(upload, 'continue');
  await new Promise((resolve) => upload.write(' '.repeat(byteCount), resolve));
  return upload;
}

test('a declared length reserves no memory, and a stalled upload times out', async () => {
  const client = await ledger.createClient('stalled', 'writer');
  const uploads = await Promise.all([1, 2, 3, 4].map(() => startUpload(client, 1)));
  const responses = uploads.map(async (upload) => {
    const [response] = await once(upload, 'response');
    const closed = once(upload, 'close');
    const { code } = await json(response);
    await closed;
    return [response.statusCode, code];
  });
  expect((await client.post('/v1/events', createLargeBatch().slice(15))).status).toBe(201);
  expect(await Promise.all(responses)).toEqual(Array(4).fill([503, 'upload-timeout']));
});

test("the received bytes of incomplete bodies count towards their key's share until the client disconnects", async () => {
  const client = await ledger.createClient('uploader', 'writer');
  const uploads = [await startUpload(client, 16 * 2 ** 20 - 1), await startUpload(client, 16 * 2 ** 20 - 100_000)];
  // This body is invalid, so it is not recorded, and it is too large for the rest of the share.
  const postInvalidBody = async (sender) => (await sender.post('/v1/events', ' '.repeat(2_000_000))).status;
  await vi.waitUntil(
    async () => (await postInvalidBody(ledger)) === 400 && (await postInvalidBody(client)) === 503,
    8000,
  );
  expect((await ledger.post('/v1/events', createLargeBatch().slice(15))).status).toBe(201);

  for (const upload of uploads) upload.destroy();
  await vi.waitUntil(async () => (await postInvalidBody(client)) === 400, 8000);
});

test("another key's append and decision join the next commit, ahead of a flood that fills its key's share", async () => {
  const [flooder, agent, lead] = await Promise.all([
    ledger.createClient('flooder', 'writer'),
    ledger.createClient('bystander', 'writer'),
    ledger.createClient('lead', 'approver'),
  ]);
  await ledger.append(createAccountEvent('nimbus'));
  const [proposalSeq] = await agent.append(createProposalEvent('p-1', 'nimbus'));
  const unblockWrites = await blockLogWrites(ledger);
  onTestFinished(unblockWrites);
  // Each batch fills one commit, and counts as 6.5 MB, so the key's share holds five of them.
  const body = JSON.stringify(Array(1000).fill(createCustomEvent({ text: 'x'.repeat(6000) })));
  const batches = [];
  for (let count = 1; count <= 5; count++) {
    batches.push(flooder.post('/v1/events', body));
    await waitForQueuedBytes(ledger, count * 6_500_000);
  }
  expect(await flooder.post('/v1/events', body)).toMatchObject({ status: 503, body: { code: 'overloaded' } });

  const floodBytes = await getQueuedBytes(ledger);
  const append = agent.append(createCustomEvent({ text: 'x'.repeat(10_000) }));
  await waitForQueuedBytes(ledger, floodBytes + 10_000);
  const bytesBeforeDecision = await getQueuedBytes(ledger);
  const decision = lead.post('/v1/proposals/p-1/decision', { decision: 'approve' });
  await waitForQueuedBytes(ledger, bytesBeforeDecision + 1);
  await unblockWrites();

  // The first batch was being written, and the second is in the same commit as the small requests.
  expect(await append).toEqual([proposalSeq + 2001]);
  expect((await decision).body).toMatchObject({ status: 'approved', lastSeq: proposalSeq + 2002 });
  const firstSeqs = (await Promise.all(batches)).map((response) => response.body.receipts[0].seq - proposalSeq);
  expect(firstSeqs).toEqual([1, 1001, 2003, 3003, 4003]);
  expect(JSON.parse((await ledger.read('/v1/verification')).trim().split('\n').at(-1)).findings).toEqual([]);
});
