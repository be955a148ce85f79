import { open } from 'node:fs/promises';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';

/** Atomically replaces `path` with mode 0600. After a power failure, the file has the old or the new content. */
export async function writeFileDurably(path: string, content: string): Promise<void> {
  await writeFileAtomic(path, content, { mode: 0o600 });
  await syncDirectory(dirname(path));
}

export async function syncDirectory(path: string): Promise<void> {
  await using directory = await open(path);
  await directory.sync();
}
