import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readFileIfExists } from '../../filesystem/files.js';

export function readPidFile(directory: string): { pid: number; isReady: boolean } {
  const lines = readFileIfExists(join(directory, 'data', 'postmaster.pid'))?.split('\n') ?? [];
  return { pid: Number(lines[0]), isReady: lines[7]?.trim() === 'ready' };
}

/**
 * Stops the server that a killed service left running, and removes its lock files. The caller holds the data directory
 * lock, so such a server is an orphan. Its pid may have been reused, so the command line must contain `clusterName`.
 */
export async function cleanUpStaleServer(directory: string, clusterName: string): Promise<void> {
  const { pid } = readPidFile(directory);
  const isOrphanRunning = (): boolean => pid > 0 && readCommandLine(pid).includes(clusterName);
  if (isOrphanRunning()) spawnSync('/bin/sh', ['-c', `kill -INT ${pid}`]);
  while (isOrphanRunning()) await sleep(20);
  for (const file of ['data/postmaster.pid', '.s.PGSQL.5432.lock']) rmSync(join(directory, file), { force: true });
}

function readCommandLine(pid: number): string {
  if (process.platform !== 'linux') {
    return spawnSync('ps', ['-ww', '-o', 'args=', '-p', String(pid)], { encoding: 'utf8' }).stdout;
  }
  try {
    return readFileIfExists(`/proc/${pid}/cmdline`) ?? '';
  } catch {
    // The process exited during the read.
    return '';
  }
}
