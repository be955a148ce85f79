import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** Returns the path of the browser for the tests: $CHROMIUM, or else the host's Chromium or Chrome. */
export function findChromium() {
  const pathCandidates = (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((directory) => ['chromium', 'google-chrome', 'chromium-browser'].map((name) => join(directory, name)));
  const macCandidates = ['Chromium', 'Google Chrome'].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);
  return process.env.CHROMIUM ?? [...pathCandidates, ...macCandidates].find((path) => existsSync(path));
}
