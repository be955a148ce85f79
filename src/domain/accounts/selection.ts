import { LedgerError } from '../errors.js';
import { quoteForMessage } from '../text.js';
import { toSearchTerm } from './search-terms.js';
import { containsWholeWords, isDistinctiveTerm } from './words.js';

export const MAX_CANDIDATES = 20;

/** An account that a search for the term returned. */
export interface Candidate {
  id: string;
  name: string | null;
  aliases: readonly string[];
  /** True if the search matched a whole value other than `id`, `name` and `aliases`, such as an e-mail address. */
  hasWholeValue?: boolean;
}

/** The ways in which a term can match a candidate, best first. */
const MATCH_KINDS = ['id', 'name', 'value', 'words', 'partial'] as const;
type MatchKind = (typeof MATCH_KINDS)[number];

/**
 * Returns the only one of `candidates` with the best match for `text`. Throws `no-match` or `ambiguous` otherwise, as
 * a guess could act on the wrong customer. If `isTruncated`, `candidates` must still include the exact matches.
 */
export function selectAccount<Item extends Candidate>(
  text: string,
  candidates: readonly Item[],
  isTruncated = candidates.length > MAX_CANDIDATES,
): Item {
  const candidatesByKind = Map.groupBy(candidates, (candidate) => getMatchKind(text, candidate));
  const bestKind = MATCH_KINDS.find((kind) => candidatesByKind.has(kind)) ?? 'partial';
  const bestMatches = candidatesByKind.get(bestKind) ?? [];
  const [best] = bestMatches;
  if (!best) throw new LedgerError('no-match', `No account matches ${quoteForMessage(text)}.`, { field: 'term' });

  if (isExactKind(bestKind)) {
    if (bestMatches.length === 1) return best;
    throw createAmbiguousError(text, bestMatches, bestMatches.length > MAX_CANDIDATES);
  }
  const isSufficient = bestKind === 'value' || (bestKind === 'words' && isDistinctiveTerm(toSearchTerm(text)));
  if (isSufficient && bestMatches.length === 1 && !isTruncated) return best;
  if (candidates.length === 1 && !isTruncated) throw createPartialMatchError(text, best);
  const rankedCandidates = MATCH_KINDS.flatMap((kind) => candidatesByKind.get(kind) ?? []);
  throw createAmbiguousError(text, rankedCandidates, isTruncated);
}

export function getMatchKind(text: string, { id, name, aliases, hasWholeValue }: Candidate): MatchKind {
  if (id === text.trim()) return 'id';
  const term = toSearchTerm(text);
  const names = [name ?? '', ...aliases].map(toSearchTerm);
  // An id that differs in case ranks with the names, so "Acme" does not prefer the id "acme" to the name "Acme".
  if (toSearchTerm(id) === term || names.includes(term)) return 'name';
  if (hasWholeValue) return 'value';
  return names.some((normalizedName) => containsWholeWords(normalizedName, term)) ? 'words' : 'partial';
}

export const isExactKind = (kind: MatchKind): boolean => kind === 'id' || kind === 'name';

function createPartialMatchError(text: string, candidate: Candidate): LedgerError {
  const detail = `${quoteForMessage(text)} matches an account only in part, which does not identify it. If the candidate is the intended account, use its id or whole name.`;
  return new LedgerError('no-match', detail, { field: 'term', candidates: summarizeCandidates([candidate]) });
}

function createAmbiguousError(text: string, candidates: readonly Candidate[], isTruncated: boolean): LedgerError {
  const matchCount = isTruncated ? `More than ${MAX_CANDIDATES}` : candidates.length;
  const detail = `${matchCount} accounts match ${quoteForMessage(text)}. Use a more specific term.`;
  return new LedgerError('ambiguous', detail, { candidates: summarizeCandidates(candidates) });
}

function summarizeCandidates(candidates: readonly Candidate[]): { id: string; name: string }[] {
  return candidates.slice(0, MAX_CANDIDATES).map(({ id, name }) => ({ id, name: name ?? '' }));
}
