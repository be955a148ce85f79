import { iterateItems } from '../../../projections/pagination.js';
import { toSearchTerm } from '../../domain/accounts/search-terms.js';
import { createMentionMatcher, listAccountNames } from '../../domain/erasure/account-names.js';
import { MAX_PAGE_ITEMS } from '../../domain/limits.js';
import type { LedgerRecord } from '../../domain/record/record.js';
import type { ProjectionReader } from '../projections/projection-reader.service.js';

/**
 * Returns the seqs of the `append.refused` records that quote an account that `records` record, or whose rejected event
 * had `account`. Names and aliases are matched too, because a model that lacks an id sends all or part of a name instead.
 */
export async function findAccountRejections(
  reader: ProjectionReader,
  records: readonly LedgerRecord[],
  account?: string,
): Promise<number[]> {
  const accountRecords = records.filter((record) => record.type === 'account.recorded');
  if (accountRecords.length === 0) return [];
  const ids = new Set(accountRecords.map((record) => toSearchTerm(record.account ?? '')));
  const names = listAccountNames(accountRecords);
  const containsAnyName = createMentionMatcher(names);
  const matchesAccount = (term: string): boolean =>
    ids.has(term) || names.some((name) => containsName(name, term) || containsName(term, name));

  const seqs: number[] = [];
  const rejections = iterateItems((page) => reader.listEvents({ type: 'append.refused' }, page), MAX_PAGE_ITEMS);
  for await (const record of rejections) {
    if (record.type !== 'append.refused' || !record.data) continue;
    const { code, reference, id, account: eventAccount } = record.data;
    const isRelated =
      (account !== undefined && eventAccount === account) ||
      (code === 'unknown-account' && matchesAccount(toSearchTerm(reference))) ||
      containsAnyName([reference, id]);
    if (isRelated) seqs.push(record.seq);
  }
  return seqs;
}

/** A `fragment` under 4 bytes (four letters, or two Chinese characters) is too unspecific for a partial match. */
function containsName(text: string, fragment: string): boolean {
  return text === fragment || (Buffer.byteLength(fragment) >= 4 && text.includes(fragment));
}
