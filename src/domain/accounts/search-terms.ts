import { LedgerError } from '../errors.js';
import { normalizeText, truncateText } from '../text.js';

/** Characters that Unicode normalization does not decompose, such as ligatures and letters with a stroke. */
const ASCII_EQUIVALENTS: Record<string, string> = { Ø: 'O', Ł: 'L', Đ: 'D', Ħ: 'H', Æ: 'AE', Œ: 'OE', '’': "'" };

/** Normalizes `text` for matching: folds case, and removes accents and extra whitespace. */
export function toSearchTerm(text: string): string {
  // Only U+0300 to U+036F are removed. In Indic scripts and kana, a combining mark changes the word.
  return normalizeText(text)
    .normalize('NFD')
    .replace(/[\u0300-\u036f]/g, '')
    .replace(/[ØŁĐĦÆŒ’]/g, (letter) => ASCII_EQUIVALENTS[letter] ?? letter)
    .normalize('NFC')
    .trim();
}

/** Returns `toSearchTerm(text)`. Throws `invalid-query` if it is empty, because every name would contain it. */
export function parseSearchTerm(text: string): string {
  const term = toSearchTerm(text);
  if (term === '') throw new LedgerError('invalid-query', 'term is empty after normalization.', { field: 'term' });
  return term;
}

/** Returns the indexed part of `term`. A B-tree entry has a size limit that a normalized name could exceed. */
export function getTermPrefix(term: string): string {
  return truncateText(term, 64);
}

/**
 * Returns the hashes of the trigrams of `term`, and of each non-ASCII character, because a Chinese name has only two
 * or three characters. A name that contains `term` has all of these hashes. pg_trgm is not used because it requires
 * an extension and ignores characters that the database locale does not classify as letters.
 */
export function hashNgrams(term: string): number[] {
  const hashes = new Set<number>();
  for (let index = 0; index < term.length; index++) {
    const codeUnit = term.charCodeAt(index);
    if (codeUnit > 127) hashes.add(-codeUnit);
    if (index >= 2)
      hashes.add(((term.charCodeAt(index - 2) * 1021 + term.charCodeAt(index - 1)) * 1021 + codeUnit) % 2 ** 31);
  }
  return [...hashes];
}
