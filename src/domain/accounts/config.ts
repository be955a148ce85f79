import { IsOptional } from 'class-validator';
import { compileQuery, stripUnrelatedParentheses, type CompiledQuery } from '../config/compiled-query.js';
import type { ConfigNode } from '../config/config-node.js';
import { parseConfiguredQuery, QuerySection, type ConfiguredQuery } from '../config/query-section.js';
import { parseDuration } from '../time.js';
import { IsDuration } from '../validation/constraints.js';
import { parseTermComparisons, type TermComparison } from './term-comparisons.js';

export interface LookupConfig extends ConfiguredQuery {
  /** The maximum age of looked-up facts when policy rules are evaluated on them. */
  maxAgeMs: number;
  /** One entry per placeholder of `statement`. */
  comparisons: TermComparison[];
}

/** The `source` of the accounts that the pinned lookup records. */
export const LOOKUP_SOURCE = 'lookup';

class LookupSection extends QuerySection {
  @IsOptional() @IsDuration() maxAge?: string;
}

export function parseLookupConfig(node: ConfigNode): LookupConfig | undefined {
  if (node.value === undefined) return undefined;
  const section = node.toDto(LookupSection);
  const maxAgeMs = parseDuration(section.maxAge ?? '1h') ?? 0;
  const query = parseConfiguredQuery(node, section, compileLookupQuery);
  return { ...query, maxAgeMs, comparisons: parseTermComparisons(section.statement) };
}

/** Compiles a query with exactly one placeholder name, such as `{{ai:account}}`, which may occur several times. */
function compileLookupQuery(source: string): CompiledQuery {
  const { text, code, placeholders } = compileQuery(source, '::text');
  const names = new Set(placeholders.map(({ name }) => name));
  if (names.size !== 1 || !/^ai:\w+$/.test([...names].join())) {
    throw new Error('lookup.statement must filter by exactly one placeholder, such as {{ai:account}}.');
  }
  if (/(?<!~)~(?!~)|\b(similar\s+to|escape|regexp_\w+)\b/i.test(code)) {
    throw new Error('Use =, LIKE or ILIKE. With a regular expression or ESCAPE, the term could match everything.');
  }
  if (/\b(limit|fetch|offset|distinct\s+on)\b/i.test(stripUnrelatedParentheses(code))) {
    throw new Error('lookup.statement must not use LIMIT, FETCH, OFFSET or DISTINCT ON: they hide ambiguous matches.');
  }
  // An operand of "=" is compared literally. Any other placeholder may become part of a LIKE pattern.
  const isEqualityOperand = (offset: number): boolean =>
    /=(\s|\(|\b(?!i?like\b)\w+\s*\()*$/i.test(code.slice(0, offset));
  const hasLike = /\bi?like\b|~~/i.test(code);
  return {
    text,
    placeholders: placeholders.map(({ name, offset }) => ({ name, isPattern: hasLike && !isEqualityOperand(offset) })),
  };
}
