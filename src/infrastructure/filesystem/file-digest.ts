import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';

/** Returns `sha256:<hex>` for `file`, or undefined if it is not a readable regular file. */
export async function computeFileDigest(file: string | undefined): Promise<string | undefined> {
  try {
    if (file === undefined || !(await stat(file)).isFile()) return undefined;
    const hash = createHash('sha256');
    for await (const chunk of createReadStream(file)) hash.update(chunk as Buffer);
    return `sha256:${hash.digest('hex')}`;
  } catch {
    return undefined;
  }
}
