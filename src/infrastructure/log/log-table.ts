import sql from 'sql-template-tag';
import type { LeafRange } from '../../domain/proof/merkle.js';
import { KEYS_SUBJECT } from '../../domain/record/subjects.js';
import type { Queryable } from '../database/database.js';
import type { RecordRow } from './log-scan.js';

// Unverified access to the log's tables, for the code that establishes trust in them: head tracking, replication,
// restore and verification. Features read through RecordRepository instead.

const LAST_RECORD_QUERY = { name: 'last-record', text: 'select seq, seal from events order by seq desc limit 1' };

/** Returns the stored size of the log, and the commit MAC on its last record. */
export async function readLogEnd(database: Queryable): Promise<{ size: number; commitMac: string }> {
  const [row] = await database.query<{ seq: number; seal: string | null }>(LAST_RECORD_QUERY);
  return { size: (row?.seq ?? -1) + 1, commitMac: row?.seal ?? '' };
}

/** Returns the lowest seq in the table, which is 0 unless the table is empty or was tampered with. */
export async function readFirstSeq(database: Queryable): Promise<number | undefined> {
  return (await database.query<{ seq: number }>('select seq from events order by seq limit 1'))[0]?.seq;
}

/** Returns the key records in [`start`, `end`) and the last record of that range, in seq order. */
export function readKeyRows(database: Queryable, { start, end }: LeafRange): Promise<RecordRow[]> {
  return database.query(sql`
    select seq, leaf, salt, data from events
    where seq = ${end - 1} or (subject = ${KEYS_SUBJECT} and seq >= ${start} and seq < ${end}) order by seq`);
}

export async function readLeaf(database: Queryable, seq: number): Promise<string | undefined> {
  return (await database.query<{ leaf: string }>(sql`select leaf from events where seq = ${seq}`))[0]?.leaf;
}

/** Updates the planner's statistics after a bulk insert. */
export async function analyzeLog(database: Queryable): Promise<void> {
  await database.query('analyze events');
}

/** Lists the EventStoreDB streams that are registered as this log's system of record. */
export async function listStreams(database: Queryable): Promise<string[]> {
  return (await database.query<{ stream: string }>('select stream from system_of_record')).map(({ stream }) => stream);
}

export async function registerStream(database: Queryable, stream: string, { replace = false } = {}): Promise<void> {
  if (replace) await database.query(sql`delete from system_of_record where stream <> ${stream}`);
  await database.query(sql`insert into system_of_record values (${stream}) on conflict do nothing`);
}
