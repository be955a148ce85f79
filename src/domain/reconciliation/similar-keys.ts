import { distance } from 'fastest-levenshtein';
import type { Discrepancy } from './discrepancy.js';
import { normalizeKey } from './list-keys.js';

const MAX_SUGGESTIONS = 3;
/** Keys in a group are compared pairwise. In a larger group, a suggestion would also be unreliable. */
const MAX_GROUP_SIZE = 300;
/** More discrepancies than this indicate that a whole list is wrong, so the remaining ones get no suggestions. */
const MAX_DISCREPANCIES = 100_000;

/** Sets `similar` for keys that differ only in punctuation, accents, leading zeros, an extension or one letter. */
export function attachSimilarKeys(discrepancies: readonly Discrepancy[]): void {
  const missing = discrepancies.filter(({ missingFrom }) => missingFrom.length > 0).slice(0, MAX_DISCREPANCIES);
  const candidates = missing.map((discrepancy) => ({ discrepancy, fuzzyKey: toFuzzyKey(discrepancy.key) }));
  // Keys that contain different numbers identify different items, regardless of their edit distance.
  for (const numberGroup of Map.groupBy(candidates, ({ fuzzyKey }) => fuzzyKey.match(/\d+/g)?.join() ?? '').values()) {
    const isSmallGroup = numberGroup.length <= MAX_GROUP_SIZE;
    const groups = isSmallGroup ? [numberGroup] : Map.groupBy(numberGroup, ({ fuzzyKey }) => fuzzyKey).values();
    for (const group of groups) {
      if (group.length < 2 || group.length > MAX_GROUP_SIZE) continue;
      for (const { discrepancy, fuzzyKey } of group) {
        const isInMissingList = ({ presentIn }: Discrepancy): boolean =>
          presentIn.some((list) => discrepancy.missingFrom.includes(list));
        const similar = group.filter(
          (other) => isInMissingList(other.discrepancy) && areSimilar(fuzzyKey, other.fuzzyKey),
        );
        if (similar.length > 0)
          discrepancy.similar = similar.slice(0, MAX_SUGGESTIONS).map((other) => other.discrepancy.key);
      }
    }
  }
}

/** Removes the extension, case, accents, leading zeros and punctuation. A tab keeps adjacent numbers separate. */
function toFuzzyKey(key: string): string {
  return normalizeKey(key.replace(/\.[a-z]{2,4}\/?$/i, ''))
    .normalize('NFD')
    .replace(/(?<!\d)0+(?=\d)/g, '')
    .replace(/(?<=\d)[^\p{L}\p{N}]+(?=\d)/gu, '\t')
    .replace(/[^\p{L}\p{N}\t]/gu, '');
}

function areSimilar(left: string, right: string): boolean {
  if (left === right) return left !== '';
  return (
    left.length >= 6 && left.length <= 100 && Math.abs(left.length - right.length) <= 1 && distance(left, right) === 1
  );
}
