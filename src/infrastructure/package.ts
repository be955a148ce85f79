import { readFileSync } from 'node:fs';
import { findPackageJSON } from 'node:module';
import { dirname, join } from 'node:path';

const PACKAGE_FILE = findPackageJSON(import.meta.url) as string;

/** Resolves `path` against the root directory of this package. */
export function resolvePackagePath(path: string): string {
  return join(dirname(PACKAGE_FILE), path);
}

export function getPackageVersion(): string {
  return (JSON.parse(readFileSync(PACKAGE_FILE, 'utf8')) as { version: string }).version;
}
