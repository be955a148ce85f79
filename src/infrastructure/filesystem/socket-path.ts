import { closeSync, mkdtempDisposableSync, openSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';

/**
 * A short alias of a directory, because a socket path is limited to about 100 bytes. On Linux it is an open file
 * descriptor, which also lets an unprivileged child process access the directory without access to its parents.
 */
export interface SocketDirectory {
  path: string;
  descriptor?: number;
  close(): void;
}

export function openSocketDirectory(directory: string): SocketDirectory {
  if (process.platform === 'linux') {
    const descriptor = openSync(directory, 'r');
    return { path: `/proc/self/fd/${descriptor}`, descriptor, close: () => closeSync(descriptor) };
  }
  const linkDirectory = mkdtempDisposableSync('/tmp/gatebook-');
  const path = join(linkDirectory.path, 'd');
  symlinkSync(directory, path);
  return { path, close: () => linkDirectory.remove() };
}
