import { toSearchTerm } from './search-terms.js';

/** Matches at an index inside a word. Connectors join a word, as in "O'Neil", "Bio-Tech" and "ann.lee@acme.com". */
const INSIDE_WORD = /(?<=[\p{L}\p{N}\p{M}][\p{Pd}\p{Cf}_.'@+&]*)[\p{Pd}\p{Cf}_.'@+&]*[\p{L}\p{N}\p{M}]/uy;
const UNSPACED_SCRIPT = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

/** Legal forms, titles and function words, which are a part of many names and identify none. */
const GENERIC_WORDS = new Set(
  toSearchTerm(`
    ab ag aps as bhd bv cie co company corp corporation gmbh group inc incorporated kg kk limited llc llp lp ltd ltda
    mbh nv oy oyj plc private pte pty pvt sa sarl sas sdn sl spa srl ооо оао зао пао ао
    公司 有限 有限公司 股份有限公司 有限责任公司 集团 集團 株式会社 有限会社 合同会社 주식회사 บริษัท จำกัด
    dr jr miss mr mrs ms prof sr and de der die el for la le of the und van von`).split(' '),
);

let wordSegmenter: Intl.Segmenter | undefined;

/** Returns true if `term` occurs in `name` as one or more whole words. Both must be normalized by `toSearchTerm`. */
export function containsWholeWords(name: string, term: string): boolean {
  for (let start = name.indexOf(term); start >= 0; start = name.indexOf(term, start + 1)) {
    const end = start + term.length;
    if (isWordBoundary(name, start, start - 1) && isWordBoundary(name, end, end)) return true;
  }
  return false;
}

/** Returns false if `term`, without its generic words and punctuation, has no letter or only one character. */
export function isDistinctiveTerm(term: string): boolean {
  const words = term.replace(/[./()]/g, '').split(/[ ,]/);
  const distinctiveWords = words.filter((word) => !GENERIC_WORDS.has(word));
  const distinctiveText = distinctiveWords.join('').replace(/[^\p{L}\p{N}\p{M}]/gu, '');
  return /\p{L}/u.test(distinctiveText) && /\P{M}\p{M}*\P{M}/u.test(distinctiveText);
}

/** `outerIndex` is the index of the character next to `index` that is not a part of the match. */
function isWordBoundary(name: string, index: number, outerIndex: number): boolean {
  INSIDE_WORD.lastIndex = index;
  if (!INSIDE_WORD.test(name)) return true;
  if (!UNSPACED_SCRIPT.test(name.slice(index - 1, index + 1))) return false;

  wordSegmenter ??= new Intl.Segmenter('en', { granularity: 'word' });
  const { index: wordStart = 0, segment: word = '' } = wordSegmenter.segment(name).containing(outerIndex) ?? {};
  // The segmenter splits a word that its dictionary lacks into single characters: 王伟 is not a word of 王伟明.
  return (wordStart === index || wordStart + word.length === index) && Array.from(word).length > 1;
}
