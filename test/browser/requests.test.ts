import { describe, expect, test } from 'vitest';
import {
  delayNextRequest,
  downloadFile,
  failNextRequest,
  FAILURE_DETAIL,
  FAILURE_RESPONSE,
  getButton,
  loseNextResponse,
  PHONE_VIEWPORT,
  useSharedBrowser,
  waitForAlert,
  waitForText,
} from '../support/browser.js';
import { createAccountEvent, createBlockEvent, createCorrectionEvent, createProposalEvent } from '../support/events.js';
import { useSharedLedger } from '../support/ledger.js';

const REQUEST_TIMEOUT_MS = 30_000;
const NO_RESPONSE_TEXT = 'Gatebook did not respond';
const { openPage } = useSharedBrowser();
const ledger = useSharedLedger();

const appendBlock = (reason) => ledger.append(createBlockEvent(undefined, { gate: 'format', reason }));
const getSelectedLabel = (page, label) => page.getByLabel(label, { exact: true }).locator('option:checked').innerText();

describe('a failure is shown', () => {
  test('for a wrong, a revoked and a writer-only key at sign-in, and for a lost response', async () => {
    const [revoked, writer] = [
      await ledger.createClient('former', 'auditor'),
      await ledger.createClient('agent', 'writer'),
    ];
    await ledger.delete('/v1/keys/former');
    const page = await openPage({ url: ledger.url }, '/');
    await page.route('**/v1/session', (route) =>
      route.request().postData()?.includes('lost') ? route.abort() : route.fallback(),
    );
    for (const [key, expectedText] of [
      ['wrong', 'API key'],
      ['lost', NO_RESPONSE_TEXT],
      [revoked.key, 'API key'],
      [writer.key, 'The console needs the role auditor or approver'],
    ]) {
      await page.getByLabel('API key').fill(key);
      await page.keyboard.press('Enter');
      await waitForAlert(page, expectedText);
    }
  });

  test('for a sign-out, which leaves the holder signed in', async () => {
    const page = await openPage(ledger, '/audit');
    await failNextRequest(page, 'DELETE', '/v1/session');
    await getButton(page, 'Sign out').click();
    await waitForAlert(page, FAILURE_DETAIL);
    expect((await page.request.get('/v1/session')).status()).toBe(200);
  });

  test('for a failed and a lost download, and a slow one is saved', async () => {
    const page = await openPage(ledger, '/audit');
    const fileNames = [];
    page.on('download', (download) => fileNames.push(download.suggestedFilename()));
    const responses = [(route) => route.fulfill(FAILURE_RESPONSE), (route) => route.abort()];
    await page.route(/format=csv/, (route) =>
      (responses.shift() ?? (() => waitForText(page, 'Downloading…').then(() => route.continue())))(route),
    );
    for (const expectedText of [FAILURE_DETAIL, NO_RESPONSE_TEXT]) {
      await getButton(page, 'Download CSV').click();
      await waitForAlert(page, expectedText);
    }
    await downloadFile(page, 'Download CSV');
    expect(fileNames).toEqual([expect.stringMatching(/\.csv$/)]);
  });

  test('for a read and a write that hang', async () => {
    const page = await openPage(ledger, 'about:blank', { mockClock: true });
    const requestPromise = page.waitForRequest(/v1\/errors/);
    await page.route(/v1\/errors/, () => {});
    await page.goto('/errors?incident=0');
    await requestPromise;
    await page.clock.fastForward(REQUEST_TIMEOUT_MS);
    await waitForAlert(page.locator('div.card'), `${NO_RESPONSE_TEXT}.`);
    await page.route('**/v1/events', () => {});
    await page.getByLabel('What happened').fill('A scene');
    await Promise.all([page.waitForRequest('**/v1/events'), getButton(page, 'Add').click()]);
    await page.clock.fastForward(REQUEST_TIMEOUT_MS);
    await waitForAlert(page, 'may or may not have been recorded');
  });

  test('for a write that fails after the user has left its page', async () => {
    const page = await openPage(ledger, '/errors?incident=0');
    await page.getByLabel('What happened').fill('A scene');
    await loseNextResponse(page, 'POST', '/v1/events', () => page.getByRole('link', { name: 'Audit' }).click());
    await getButton(page, 'Add').click();
    await waitForAlert(page, `An earlier request failed. ${NO_RESPONSE_TEXT}`);
  });

  test('for a lost connection and a revoked key while events are followed', async () => {
    const page = await openPage(await ledger.createClient('watcher', 'auditor'), '/events?live=true');
    await page.getByText('Live', { exact: true }).waitFor();
    await loseNextResponse(page, 'GET', '/v1/events');
    await waitForAlert(page, 'What is shown may be out of date.');
    await ledger.delete('/v1/keys/watcher');
    await waitForAlert(page, 'This tab is no longer signed in as watcher.');
  });

  test('for the request of a run, but not for a run that was never traced', async () => {
    const page = await openPage(ledger, '/runs/untraced');
    await waitForText(page, 'No event refers to this run.');
    expect(await page.getByRole('alert').count()).toBe(0);
    await page.route('**/v1/runs/untraced', (route) => route.fulfill(FAILURE_RESPONSE));
    await waitForAlert(page, FAILURE_DETAIL);
  });

  test("for a revocation, within a phone's viewport", async () => {
    for (let index = 0; index < 8; index++) await ledger.createClient(`holder-${index}`, 'auditor');
    const page = await openPage(ledger, '/keys', { viewport: PHONE_VIEWPORT, hasTouch: true });
    await failNextRequest(page, 'DELETE', '/v1/keys/holder-7');
    await getButton(page, 'Revoke holder-7').tap();
    await waitForAlert(page, FAILURE_DETAIL);
    const isInViewport = ({ y, height }) => y >= 0 && Math.floor(y + height) <= PHONE_VIEWPORT.height;
    await expect.poll(() => page.getByRole('alert').boundingBox().then(isInViewport)).toBe(true);
  });
});

describe('a result is current', () => {
  test('after Search is pressed again with the same trimmed text', async () => {
    await appendBlock('needle 1');
    const page = await openPage(ledger, '/events?q=needle');
    await waitForText(page, 'needle 1');
    await page.getByLabel('Text').fill(' needle ');
    await failNextRequest(page, 'GET', '/v1/events');
    await getButton(page, 'Search').click();
    await waitForAlert(page, `${FAILURE_DETAIL} What is shown may be out of date.`);
    await appendBlock('needle 2');
    await delayNextRequest(page, 'GET', '/v1/events', () => waitForText(page, 'Searching…'));
    await getButton(page, 'Search').click();
    await waitForText(page, 'needle 2');
  });

  test('after Find is pressed again', async () => {
    const page = await openPage(ledger, '/accounts?q=nimbus');
    await waitForText(page, 'No account matches');
    await ledger.append(...['North', 'South'].map((id) => createAccountEvent(id, { name: `Nimbus ${id}` })));
    await failNextRequest(page, 'GET', '/v1/accounts');
    await getButton(page, 'Find').click();
    await waitForAlert(page, FAILURE_DETAIL);
    await getButton(page, 'Find').click();
    await waitForText(page, 'Nimbus South');
  });

  test('after Follow live is stopped, even if the next request fails', async () => {
    const page = await openPage(ledger, '/events');
    await getButton(page, 'Follow live').click();
    await appendBlock('While following');
    await waitForText(page, 'While following');
    await page.route(/v1\/events\?/, (route) => route.abort());
    await getButton(page, 'Follow live').click();
    await waitForAlert(page, NO_RESPONSE_TEXT);
    expect(await page.getByText('While following').count()).toBe(1);
  });

  test('after a run has ended, on its page and in the list', async () => {
    await ledger.append({ type: 'run.started', run: 'nightly', data: { job: 'digest' } });
    const pages = [await openPage(ledger, '/runs/nightly'), await openPage(ledger, '/runs')];
    for (const page of pages) await waitForText(page, 'Running');
    await ledger.append({ type: 'run.finished', run: 'nightly', data: { exitCode: 3 } });
    for (const page of pages) await waitForText(page, 'Failed, exit 3');
    await waitForText(pages[0], 'Run finished');
  });
});

describe('the URL and the controls agree', () => {
  test('on a period and a gate that are not among the options', async () => {
    const page = await openPage(ledger, '/gates?days=14&gate=nosuch');
    await waitForText(page, 'No gate named “nosuch” has given a verdict.');
    await page.locator('.bars').waitFor();
    expect([await getSelectedLabel(page, 'Period'), await getSelectedLabel(page, 'Gate')]).toEqual([
      'Last 14 days',
      'nosuch',
    ]);
    expect(await page.locator('.bars > div').count()).toBe(15);
  });

  test('after an invalid, unknown or repeated parameter is removed and named', async () => {
    const page = await openPage(ledger, 'about:blank');
    for (const [path, expectedPath, ignoredText] of [
      ['/gates?days=1e9', '/gates', 'days=1e9'],
      ['/audit?status=nosuch&gap=any&from=2026-02-30', '/audit?gap=any', 'status=nosuch&from=2026-02-30'],
      ['/runs?jbo=a&unfinished=true&unfinished=no', '/runs', 'jbo=a&unfinished=true&unfinished=no'],
    ]) {
      await page.goto(path);
      await waitForText(page.getByRole('status'), `not valid here: ${ignoredText}`);
      await page.getByText('Loading…').first().waitFor({ state: 'hidden' });
      expect([page.url(), await page.getByRole('alert').count()]).toEqual([ledger.url + expectedPath, 0]);
    }
  });

  test.each(['.', '..'])('on the id "%s", which can be opened, decided and revoked', async (id) => {
    const agent = await ledger.createClient(id, 'writer');
    await ledger.append(createAccountEvent(id, { name: `Dots ${id.length}` }));
    await agent.append(createProposalEvent(id, id));
    const page = await openPage(ledger, '/accounts');
    await page.getByRole('link', { name: `Dots ${id.length}` }).click();
    await page.getByRole('article').getByRole('link', { name: id, exact: true }).click();
    await page.reload();
    await page.getByRole('heading', { name: `Proposal ${id}`, exact: true }).waitFor();
    await getButton(page, 'Approve').click();
    await waitForText(page, 'Approved by admin');
    await page.getByRole('link', { name: 'Keys' }).click();
    await getButton(page, `Revoke ${id}`).click();
    await getButton(page, `Revoke ${id}`).waitFor({ state: 'hidden' });
    expect((await agent.get('/v1/session')).status).toBe(401);
  });
});

test("an event's corrections are listed beyond the first page", async () => {
  const [seq] = await appendBlock('A reason');
  await ledger.append(
    ...Array.from({ length: 51 }, (_, index) => createCorrectionEvent(seq, { reason: `Typo ${index}` })),
  );
  const page = await openPage(ledger, `/events/${seq}`);
  await getButton(page, 'Show more').click();
  await waitForText(page, 'Typo 50');
});

test('a key that the service lists as disabled is marked, and Confirm sends its request', async () => {
  await ledger.createClient('restored', 'auditor');
  const { items } = await ledger.read('/v1/keys');
  const page = await openPage(ledger, 'about:blank');
  const disabledKeys = items.map((key) => ({ ...key, disabledTime: key.createdTime }));
  await page.route('**/v1/keys?*', (route) => route.fulfill({ json: { items: disabledKeys, next: null } }));
  await page.goto('/keys');
  await waitForText(page, 'Disabled after a restore.');
  const [response] = await Promise.all([
    page.waitForResponse('**/restored/confirm'),
    getButton(page, 'Confirm restored').click(),
  ]);
  expect(response.ok()).toBe(true);
});
