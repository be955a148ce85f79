import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe } from 'vitest';

/** Defines a suite on a public data set in ../shared/data. If the data is absent, it is skipped, or fails in CI. */
export function describeWithData(dataSet, title, defineTests) {
  const directory = resolve('../shared/data', dataSet);
  if (existsSync(directory)) {
    const readJson = (file) => JSON.parse(readFileSync(join(directory, file), 'utf8'));
    return describe(title, () => defineTests({ directory, readJson }));
  }
  if (process.env.CI) throw new Error(`${directory} is missing.`);
  console.warn(`Skipping "${title}": ${directory} is absent.`);
  return describe.skip(title, () => {});
}
