import { join } from 'node:path';
import { getErrorMessage, UserError } from '../../domain/errors.js';
import { isJsonObject } from '../../domain/json.js';
import { writeFileDurably } from '../filesystem/durable-file.js';
import { readFileIfExists } from '../filesystem/files.js';

/** The configuration that an instance last applied. Both fields are absent if it ran without a file. */
export interface AppliedConfig {
  file?: string;
  digest?: string;
}

const getStatePath = (dataDirectory: string): string => join(dataDirectory, 'applied-config.json');

/** Returns undefined if no instance has saved its configuration in `dataDirectory`. */
export function readAppliedConfig(dataDirectory: string): AppliedConfig | undefined {
  const path = getStatePath(dataDirectory);
  const text = readFileIfExists(path);
  if (text === undefined) return undefined;
  try {
    const state: unknown = JSON.parse(text);
    if (isJsonObject(state) && Object.values(state).every((value) => typeof value === 'string')) return state;
    throw new Error('expected an object with string values');
  } catch (error) {
    throw new UserError(`${path} is corrupt (${getErrorMessage(error)}). Delete it, and start the service again.`);
  }
}

export function saveAppliedConfig(dataDirectory: string, { file, digest }: AppliedConfig): Promise<void> {
  return writeFileDurably(getStatePath(dataDirectory), `${JSON.stringify({ file, digest })}\n`);
}
