import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { findChromium } from '../../scripts/chromium.js';

export const PHONE_VIEWPORT = { width: 375, height: 700 };

// Chromium preloads its address bar popups for each new context, which costs a second of CPU time. It reads only the
// last --disable-features switch, so the list also repeats the features that Playwright disables.
const DISABLED_FEATURES = [
  'WebUIOmniboxPopup',
  'WebUIOmniboxAimPopup',
  'WebUIOmniboxFullPopup',
  'InitialWebUI',
  'AvoidUnnecessaryBeforeUnloadCheckSync',
  'DestroyProfileOnBrowserClose',
  'HttpsUpgrades',
  'HttpsFirstBalancedModeAutoEnable',
  'LensOverlay',
  'MediaRouter',
  'PaintHolding',
  'SuppressFullscreenFromUnfocusedView',
  'ThirdPartyStoragePartitioning',
  'AvoidCorsURLLoaderRestartOnRedirect',
  'TcpPortRandomizationWin',
  'OptimizationHints',
  'NetworkTimeServiceQuerying',
  'AimEnabled',
  'PreconnectToSearch',
];

function launchBrowser() {
  const args = ['--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync'];
  return chromium.launch({
    executablePath: findChromium(),
    args: [...args, `--disable-features=${DISABLED_FEATURES.join(',')}`],
  });
}

/** Opens a page in the host's Chromium. The browser is closed when the test finishes. */
export async function openBrowserPage(options = {}) {
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  return browser.newPage(options);
}

/** Registers hooks that start and stop one browser for all tests of a file. Each page has its own cookies. */
export function useSharedBrowser() {
  let browserPromise;
  // The launch is not awaited here, so that it overlaps with the later hook that starts the service.
  beforeAll(() => void (browserPromise = launchBrowser()));
  afterAll(async () => (await browserPromise).close());

  /**
   * Creates a blank page for the console at `url`, signed in if `key` is set. `errors` collects its script errors,
   * content security policy violations and requests to other hosts.
   */
  async function createPage({ url, key = '' }, options = {}) {
    const browser = await browserPromise;
    const context = await browser.newContext({ baseURL: url, timezoneId: 'Asia/Kolkata', locale: 'en-IN', ...options });
    context.setDefaultTimeout(15_000);
    const page = await context.newPage();
    page.on('close', () => void context.close().catch(() => {}));
    const errors = [];
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('console', (message) => /Content Security|Trusted/.test(message.text()) && errors.push(message.text()));
    page.on('request', (request) => request.url().startsWith(url) || errors.push(request.url()));
    page.on('dialog', (dialog) => dialog.accept());
    const headers = { 'x-gatebook-console': '1' };
    if (key) await page.request.post('/v1/session', { data: { key }, headers, failOnStatusCode: true });
    return { page, errors };
  }

  /** Opens `path` as `client` until the test finishes. The test fails if the page collects any `errors`. */
  async function openPage(client, path, { mockClock = false, ...options } = {}) {
    const { page, errors } = await createPage(client, options);
    onTestFinished(async () => {
      await page.close();
      expect(errors).toEqual([]);
    });
    // The mock clock keeps running in real time, and a test can also advance it.
    if (mockClock) await page.clock.install();
    await page.goto(path);
    return page;
  }

  return { createPage, openPage };
}

/** `scope` is a page or a locator. */
export const getButton = (scope, name) => scope.getByRole('button', { name, exact: true });

/** Opens `path` in a new tab that shares the cookies of `page`, and is closed with it. */
export async function openTab(page, path) {
  const tab = await page.context().newPage();
  await tab.goto(path);
  return tab;
}

export const waitForText = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();

/** Clicks the link with `text`, and returns the path of the downloaded file. */
export async function downloadFile(page, text) {
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText(text).click()]);
  return download.path();
}

/** Runs `handler` for the next request that matches `method` and the path `pathname`. */
async function interceptRequest(page, method, pathname, handler) {
  let isIntercepted = false;
  await page.route(
    (url) => url.pathname === pathname,
    (route) => {
      if (isIntercepted || route.request().method() !== method) return route.fallback();
      isIntercepted = true;
      return handler(route);
    },
  );
}

export const FAILURE_DETAIL = 'The database is restarting.';
export const FAILURE_RESPONSE = { status: 500, json: { code: 'internal', detail: FAILURE_DETAIL } };

/** The next matching request gets a 500 response, and does not reach the service. */
export const failNextRequest = (page, method, pathname) =>
  interceptRequest(page, method, pathname, (route) => route.fulfill(FAILURE_RESPONSE));

/** The next matching request reaches the service after `delay()` has resolved. */
export const delayNextRequest = (page, method, pathname, delay) =>
  interceptRequest(page, method, pathname, async (route) => {
    await delay();
    await route.continue();
  });

/** The next matching request reaches the service. The connection is aborted after `delay()`, without the response. */
export const loseNextResponse = (page, method, pathname, delay = async () => {}) =>
  interceptRequest(page, method, pathname, async (route) => {
    await route.fetch();
    await delay();
    await route.abort();
  });

/** Makes the page read its queries again, as when its tab becomes visible. */
export const triggerRefresh = (page) => page.evaluate(`dispatchEvent(new Event('visibilitychange'))`);

export const waitForAlert = (scope, text) => scope.getByRole('alert').filter({ hasText: text }).first().waitFor();
