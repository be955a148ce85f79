import sql from 'sql-template-tag';
import type { ActivityCounts, DailyActivity } from '../../src/domain/events/responses.js';
import { DAY_MS } from '../../src/domain/time.js';
import type { QueryContext } from '../projection.js';

/** Returns the counts for each of the last `dayCount` UTC days, including today, oldest first. */
export async function listActivity({ database, nowMs }: QueryContext, dayCount: number): Promise<DailyActivity[]> {
  const today = Math.floor(nowMs / DAY_MS);
  const rows = await database.query<ActivityCounts & { day: number }>(sql`
    select day, coalesce(events, 0) as events, coalesce(proposals, 0) as proposals, coalesce(executions, 0) as executions, coalesce(refusals, 0) as refusals
    from generate_series(${today - dayCount + 1}::bigint, ${today}) as day left join activity using (day) order by day`);
  return rows.map(({ day, ...counts }) => ({ date: new Date(day * DAY_MS).toISOString().slice(0, 10), ...counts }));
}
