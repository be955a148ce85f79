import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { beforeAll, expect, test } from 'vitest';
import {
  createAccountEvent,
  createEscalateEvent,
  createProposalEvent,
  createReviewEvent,
} from '../../support/events.js';
import { useSharedLedger } from '../../support/ledger.js';

const ledger = useSharedLedger();
let agent;

beforeAll(async () => {
  await ledger.append(createAccountEvent('a'));
  agent = await ledger.createClient('agent', 'writer');
  await agent.append(...['undecided', 'approved', 'rejected'].map((id) => createProposalEvent(id, 'a')));
});

test('a long poll returns the open row when its timeout expires', async () => {
  expect((await agent.read('/v1/proposals/undecided?wait=0.2s')).status).toBe('pending');
});

test('a long poll with a timeout above the maximum is rejected', async () => {
  expect((await agent.get('/v1/proposals/undecided?wait=1h')).status).toBe(400);
});

test('a long poll for an unknown proposal returns 404', async () => {
  expect((await agent.get('/v1/proposals/none?wait=50s')).status).toBe(404);
});

test('a long poll continues after a review and an escalation, and ends on a decision by any instance', async () => {
  const rows = ['approved', 'rejected'].map((id) => agent.read(`/v1/proposals/${id}?wait=50s`));
  const secondInstance = await ledger.startSecondInstance();
  await ledger.append(createReviewEvent('approved'), createEscalateEvent('approved'));
  await ledger.post('/v1/proposals/approved/decision', { decision: 'approve' });
  await secondInstance.post('/v1/proposals/rejected/decision', { decision: 'reject' });
  expect(await Promise.all(rows)).toMatchObject([{ status: 'approved' }, { status: 'rejected' }]);
});

// This test stops the shared service, so it is the last one.
test('a shutdown ends a long poll with the open row', async () => {
  // The two requests are pipelined in one write. The first response therefore shows that the service has received
  // the long poll, which `fetch` cannot show.
  const { hostname, port, host } = new URL(ledger.url);
  const socket = connect(Number(port), hostname);
  const formatRequest = (path) => `GET ${path} HTTP/1.1\r\nHost: ${host}\r\nAuthorization: Bearer ${agent.key}\r\n\r\n`;
  socket.write(formatRequest('/v1/proposals/undecided') + formatRequest('/v1/proposals/undecided?wait=50s'));
  await once(socket, 'readable');

  const [{ code }, output] = await Promise.all([ledger.stop(), text(socket)]);
  expect(code).toBe(0);
  const responses = output.split(/(?=HTTP\/1\.1 \d{3} )/);
  expect(responses).toHaveLength(2);
  const [head, body] = responses[1].split('\r\n\r\n');
  expect(head).toMatch(/^HTTP\/1\.1 200 /);
  expect(JSON.parse(body)).toMatchObject({ proposal: 'undecided', status: 'pending' });
});
