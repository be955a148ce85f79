import { compileQuery, PLACEHOLDER } from '../config/compiled-query.js';

/** How the pinned statement uses one of its placeholders. */
export interface TermComparison {
  /** `other` is any comparison whose matches may be inexact, such as a full-text or similarity search. */
  operator: 'equality' | 'like' | 'other';
  /** The SQL of the condition around the placeholder, without placeholders. Empty outside a condition. */
  condition: string;
}

const KEYWORD = /\b(?:select|from|join|on|where|and|or|when|then|else|group|having|order|union)\b/gi;
/** Parentheses, and functions that only normalize their argument. `soundex`, for one, would make a match inexact. */
const WRAPPERS = String.raw`(?:[\s(]|\b(?:lower|upper|b?trim|unaccent|cast)\b)*`;
const RIGHT_OPERAND_PREFIX = new RegExp(
  String.raw`(?<![<>!])=${WRAPPERS}(?:(?:replace|translate)\(${WRAPPERS})*$`,
  'i',
);
const LEFT_OPERAND = new RegExp(String.raw`^\w+${WRAPPERS}\{\{[^}]*\}\}(?:[\s)]|::\w+)*(?:=|in\b)`, 'i');
const LIKE_PREFIX = new RegExp(String.raw`(?:\bi?like\b|~~\*?)${WRAPPERS}(?:(?:\|\||,|concat\b)${WRAPPERS})*$`, 'i');

/** Returns one comparison for each placeholder of the valid statement `source`, in order. */
export function parseTermComparisons(source: string): TermComparison[] {
  const { code, placeholders } = compileQuery(source);
  const keywordOffsets = Array.from(code.matchAll(KEYWORD), ({ index }) => index);
  return placeholders.map(({ offset }) => {
    const start = keywordOffsets.findLast((keywordOffset) => keywordOffset < offset) ?? 0;
    const end = keywordOffsets.find((keywordOffset) => keywordOffset > offset);
    const clause = source.slice(start, end);
    const prefix = code.slice(start, offset);
    const isOperand = RIGHT_OPERAND_PREFIX.test(prefix) || LEFT_OPERAND.test(clause);
    // A second placeholder may cut the column to the term's length, as in `left(name, length(TERM)) = TERM`.
    const isEquality = isOperand && clause.match(PLACEHOLDER)?.length === 1;
    return {
      operator: isEquality ? 'equality' : LIKE_PREFIX.test(prefix) ? 'like' : 'other',
      condition: /^(?:on|where|and|or|when|having)\b/i.test(clause) ? clause.replace(PLACEHOLDER, '') : '',
    };
  });
}

/** Returns true if the name `column` occurs in a condition that contains the term. */
export function isSearchedColumn(comparisons: readonly TermComparison[], column: string): boolean {
  const pattern = new RegExp(`(?<!\\w)${RegExp.escape(column)}(?![\\w.(])`, 'i');
  return comparisons.some(({ condition }) => pattern.test(condition));
}
