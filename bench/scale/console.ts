import { chromium } from 'playwright-core';
import type { Replies } from '../../src/domain/replies.js';
import { measureLatency } from '../support/latency.js';
import type { BenchmarkLedger } from './ledger.js';

const PAGE_PATHS =
  ` accounts accounts/account-9 accounts/account-0 audit audit?gap=any approvals gates reconciliations/articles errors errors/E-3 runs
  runs/run-9 publishing events events/9000 keys`.split(/\s+/);

/** Times a full navigation to each console page, with the cache disabled, until no loading indicator remains. */
export async function measureConsole({ client, server }: BenchmarkLedger): Promise<string[][]> {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium',
    args: ['--disable-background-networking'],
  });
  const page = await browser.newPage();
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Network.enable');
  await devtools.send('Network.setCacheDisabled', { cacheDisabled: true });
  let byteCount = 0;
  devtools.on('Network.loadingFinished', ({ encodedDataLength }) => (byteCount += encodedDataLength));
  const openPage = async (path: string): Promise<void> => {
    await page.goto(server.url + path);
    await page.locator('h1').waitFor();
    await page.locator('.loading').first().waitFor({ state: 'detached' });
    if ((await page.getByRole('alert').count()) > 0)
      throw new Error(`Page ${path} shows an error: ${await page.getByRole('alert').first().innerText()}`);
  };
  await openPage((await client.post<Replies['SignInLink']>('/v1/sign-in-links')).path);
  const rows = [['CONSOLE', 'MEDIAN MS', 'SLOWEST MS'], [`First load: ${Math.round(byteCount / 1000)} kB`]];
  for (const path of PAGE_PATHS) rows.push(await measureLatency(`/${path}`, () => openPage(`/${path}`), 3));
  await browser.close();
  return rows;
}
