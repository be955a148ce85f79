import { beforeAll } from 'vitest';
import { getButton, PHONE_VIEWPORT, useSharedBrowser } from '../support/browser.js';
import { writeTempFile } from '../support/cli.js';
import { createAccountEvent, generateId } from '../support/events.js';
import { ApiClient, useSharedLedger } from '../support/ledger.js';

const POLL_INTERVAL_MS = 2000;
const CONFIG = `policies:
  issue_refund:
    rules:
      - { name: limit, check: arguments.amount <= 1000, reason: The amount is over the limit }
      - { name: not-frozen, check: '!facts.frozen', reason: The account is frozen }
      - { name: positive, check: arguments.amount > 0, reason: The amount must be positive, override: never }
    expires: 24h
  pay_invoice:
    approvers:
      - { count: 2, groups: [finance] }
  close_account:
    requires: [review]
`;
const KEYS = {
  agent: { roles: ['writer'], owner: 'dev' },
  compliance: { roles: ['writer'] },
  dev: { roles: ['approver'] },
  lead: { roles: ['approver'] },
  asha: { roles: ['approver'], groups: ['finance'] },
  ravi: { roles: ['approver'], groups: ['finance'] },
};

/** Registers hooks that start a browser, and a ledger with policies, accounts and a client for each of `KEYS`. */
export function useApprovalFixture() {
  const browser = useSharedBrowser();
  const ledger = useSharedLedger(() => ({ GATEBOOK_CONFIG: writeTempFile('gatebook.yaml', CONFIG) }));
  const clients: Record<string, ApiClient> = {};
  beforeAll(async () => {
    await ledger.append(
      createAccountEvent('acme', { name: 'Acme Corp', facts: { frozen: false } }),
      createAccountEvent('frozen', { name: 'Frozen Ltd', facts: { frozen: true } }),
    );
    for (const [name, fields] of Object.entries(KEYS))
      clients[name] = new ApiClient(ledger.url, (await ledger.post('/v1/keys', { name, ...fields })).body.key);
  });

  /** Sends a POST as the holder `name`, and returns the response body. Throws unless the status is 201. */
  async function sendCommand(name, path, fields) {
    const { status, body } = await clients[name].post(path, fields);
    if (status !== 201) throw new Error(`POST ${path} returned ${status}: ${JSON.stringify(body)}`);
    return body;
  }

  async function createProposal(fields = {}) {
    const defaults = { id: generateId('p'), account: 'acme', action: 'issue_refund', arguments: { amount: 500 } };
    return (await sendCommand('agent', '/v1/proposals', { ...defaults, ...fields })).proposal;
  }

  const openPhone = (client, path) =>
    browser.openPage(client, path, { viewport: PHONE_VIEWPORT, hasTouch: true, mockClock: true });

  /** Opens the page of the proposal `id` on a phone, and waits until its card has been loaded completely. */
  async function openProposal(id, name = 'lead') {
    const page = await openPhone(clients[name], `/proposals/${encodeURIComponent(id)}`);
    await waitForCard(page, id);
    return page;
  }

  return {
    ledger,
    clients,
    createProposal,
    openPhone,
    openProposal,
    readRow: (id) => ledger.read(`/v1/proposals/${encodeURIComponent(id)}`),
    sendDecision: (id, name, decision, fields = {}) =>
      sendCommand(name, `/v1/proposals/${id}/decision`, { decision, ...fields }),
    claimProposal: (id) => sendCommand('agent', `/v1/proposals/${id}/claim`, {}),
  };
}

export const getCard = (page, id) => page.getByRole('article', { name: id, exact: true });

/** Waits until the card of the proposal `id` has its final height, and returns it. */
export async function waitForCard(page, id) {
  await getCard(page, id).waitFor();
  await page.getByText('Loading…').first().waitFor({ state: 'hidden' });
  return getCard(page, id);
}

export const triggerPoll = (page) => page.clock.fastForward(POLL_INTERVAL_MS);

/** Clicks the button `name`, and runs `changeLedger` before the service receives the decision. */
export async function decideAfterChange(page, name, changeLedger) {
  const delayRequest = async (route) => {
    await changeLedger();
    await route.continue();
  };
  await page.route('**/decision', delayRequest, { times: 1 });
  await getButton(page, name).click();
}

/** Clicks `button` as soon as the page shows `text`, which no test outside the page could do without a race. */
export function clickWhenTextAppears(button, text) {
  return button.evaluate((element, expectedText) => {
    const { body, defaultView } = element.ownerDocument;
    const observer = new defaultView.MutationObserver(() => {
      if (!body.textContent.includes(expectedText)) return;
      observer.disconnect();
      element.click();
    });
    observer.observe(body, { childList: true, characterData: true, subtree: true });
  }, text);
}
