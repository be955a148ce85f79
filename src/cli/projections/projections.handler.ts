import type { Replies } from '../../domain/replies.js';
import { pollUntil } from '../../domain/sleep.js';
import { createClient } from '../support/client.js';
import { EXIT_FINDING, formatTable, printResult, type OutputOptions } from '../support/output.js';
import { withProgress } from '../support/progress.js';

type StatusPage = Replies['ProjectionPage'];

export async function handleProjectionsStatus(options: OutputOptions): Promise<void> {
  printStatuses(await createClient().get<StatusPage>('/v1/projections'), options);
}

export async function handleProjectionsRebuild(names: string[], options: OutputOptions): Promise<void> {
  const gatebook = createClient();
  const body = { names: names.length > 0 ? names : undefined };
  const { items } = await gatebook.post<StatusPage>('/v1/projections/rebuild', body);
  // The target is the log size at the start, so that the command finishes even while other clients keep appending.
  const targetSize = Math.min(...items.map(({ position, lag }) => position + lag));
  const statuses = await withProgress('Rebuilding', (onProgress) =>
    pollUntil(100, async () => {
      const page = await gatebook.get<StatusPage>('/v1/projections');
      const running = page.items.filter(({ state }) => state !== 'failed');
      const positions = running.map(({ position }) => position);
      const minPosition = Math.min(targetSize, ...positions);
      onProgress(minPosition, targetSize);
      return minPosition === targetSize && !running.some(({ rebuilding }) => rebuilding) ? page : undefined;
    }),
  );
  printStatuses(statuses, options);
}

function printStatuses(statuses: StatusPage, options: OutputOptions): void {
  const rows = statuses.items.map((item) => [
    item.name,
    item.rebuilding && item.state !== 'failed' ? 'rebuilding' : item.state,
    item.position,
    item.lag,
    item.failure ?? '',
  ]);
  printResult(options, statuses, () => formatTable([['PROJECTION', 'STATE', 'POSITION', 'LAG', 'FAILURE'], ...rows]));
  if (statuses.items.some(({ state }) => state === 'failed')) process.exitCode = EXIT_FINDING;
}
