import { SingleBar } from 'cli-progress';
import type { ProgressCallback } from '../../domain/proof/responses.js';

/** Runs `task` with a progress bar, which is drawn on standard error and only if that is a terminal. */
export async function withProgress<Result>(
  label: string,
  task: (onProgress: ProgressCallback) => Promise<Result>,
): Promise<Result> {
  const format = `${label} [{bar}] {percentage}%, {eta_formatted} left`;
  const bar = new SingleBar({ format, clearOnComplete: true, linewrap: true, barsize: 30 });
  bar.start(1, 0);
  try {
    return await task((done, total) => {
      bar.setTotal(Math.max(total, 1));
      bar.update(done);
    });
  } finally {
    bar.stop();
  }
}
