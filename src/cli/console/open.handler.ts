import type { Replies } from '../../domain/replies.js';
import { createClient, resolveServiceAddress } from '../support/client.js';
import { openInBrowser, printResult, type OutputOptions } from '../support/output.js';

export async function handleOpen({ browser, ...options }: OutputOptions & { browser: boolean }): Promise<void> {
  const { path: linkPath, expiresTime } = await createClient().post<Replies['SignInLink']>('/v1/sign-in-links');
  const url = resolveServiceAddress().url.replace(/\/$/, '') + linkPath;
  printResult(options, { url, expiresTime }, () => ['Single-use console sign-in link, valid for ten minutes:', url]);
  if (browser) await openInBrowser(url, options);
}
