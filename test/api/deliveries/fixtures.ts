import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { expect, vi } from 'vitest';
import { stringify } from 'yaml';
import { SYSTEM_PRINCIPAL } from '../../../dist/src/domain/access/roles.js';
import { createSystemEvent } from '../../../dist/src/domain/events/uncommitted-event.js';
import { LedgerRuntime } from '../../../dist/src/modules/ledger/ledger-runtime.js';
import { runCli } from '../../support/cli.js';
import { startWithClock } from '../../support/clock.js';
import { parseConfigText } from '../../unit/parse-config.js';
import { createRefundCrm } from '../../support/crm.js';
import { createAccountEvent } from '../../support/events.js';
import { openScopedLedger } from '../../support/scoped-ledger.js';

export const EXECUTED_NOTE = 'RESOLUTION EXECUTED. Reviewer score 5/5. Human decision: Approve.';

/** Starts a webhook endpoint that records each request and verifies its signature with `standardwebhooks`. */
export async function openWebhookReceiver() {
  const secret = `whsec_${Buffer.alloc(32, 7).toString('base64')}`;
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const payload = request.headers['webhook-signature']
      ? new Webhook(secret).verify(body, request.headers)
      : { unsigned: JSON.parse(body) };
    const { status = receiver.status, headers, isHanging } = receiver.getResponse(payload) || {};
    receiver.requests.push({ id: request.headers['webhook-id'], status, ...payload });
    receiver.lastRequest = { body, headers: request.headers };
    if (isHanging) return;
    response.writeHead(status, { location: '/elsewhere', ...headers }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}/hook-path-is-secret`;
  const receiver = {
    url,
    /** The HTTP status of the next responses. */
    status: 204,
    /** May return `{status, headers}` or `{isHanging: true}` to override the response to one payload. */
    getResponse: () => undefined,
    requests: [],
    lastRequest: undefined,
    /** Returns an item of the `webhooks` section that subscribes this endpoint to `events`. */
    toTarget: (events) => ({ name: 'hook', url, secret, events }),
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
  return receiver;
}

/** Starts a ledger with a manual clock and `webhooks`. `execute` records one unproposed execution per account. */
export async function startWebhookLedger(...webhooks) {
  const config = { file: 'gatebook.yaml', webhooks: parseConfigText(stringify({ webhooks })).webhooks };
  // The spy only exposes the runtime, through which a test appends the events that no client may.
  using startSpy = vi.spyOn(LedgerRuntime.prototype, 'start');
  const { api, clock } = await startWithClock(config);
  const [runtime] = startSpy.mock.contexts;
  const execute = async (...accounts) => {
    await api.append(...[...new Set(accounts)].map((account) => createAccountEvent(account)));
    return api.append(
      ...accounts.map((account) => ({ type: 'resolution.executed', account, data: { action: 'refund' } })),
    );
  };
  const runApiCli = (...args) => runCli(args, { env: { GATEBOOK_URL: api.url, GATEBOOK_KEY: api.key } });
  return {
    api,
    clock,
    execute,
    appendSystemEvents: (type, dataList) =>
      runtime.append(
        SYSTEM_PRINCIPAL,
        dataList.map((data) => createSystemEvent(type, data)),
      ),
    runCli: runApiCli,
    listPending: () => api.listAll('/v1/deliveries'),
    listDeadLetters: () => api.listAll('/v1/deliveries/dead-letters'),
  };
}

export const pollValue = (getValue) => expect.poll(getValue, { timeout: 30_000, interval: 50 });

/** Starts a ledger with the refund-desk example's CRM and configuration, without its policies, and account 57. */
export async function openRefundLedger(configOverrides = {}) {
  const crm = await createRefundCrm({ policies: {}, ...configOverrides });
  const ledger = await openScopedLedger(crm.env);
  await ledger.append(createAccountEvent('57'));
  return Object.assign(ledger, { crm });
}
