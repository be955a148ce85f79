import { readFileSync, statSync } from 'node:fs';
import { getErrorCode, UserError } from '../../domain/errors.js';

export function readFileIfExists(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (getErrorCode(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** Reads a file that a user wrote. Throws if it is not UTF-8, where `readFileIfExists` would replace the bytes. */
export function readUtf8FileIfExists(path: string): string | undefined {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    const code = getErrorCode(error);
    if (code === 'ENOENT') return undefined;
    if (code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw error;
    throw new UserError(`${path}: The file is not UTF-8 text. Save it as UTF-8.`);
  }
}

/** Returns true for a file or directory, false if `path` is missing. Throws for a pipe, which cannot be reread. */
export function isFileOrDirectory(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats || stats.isFile() || stats.isDirectory()) return !!stats;
  throw new UserError(`${path} is a pipe or a device. Save its content in a file first.`);
}
