/** SQL from the configuration, with each `{{placeholder}}` replaced by a parameter to prevent SQL injection. */
export interface CompiledQuery {
  text: string;
  /** One entry per parameter, in order. `isPattern` is true if the value may become part of a LIKE pattern. */
  placeholders: { name: string; isPattern?: boolean }[];
}

interface ScannedQuery extends CompiledQuery {
  /** The source, with quoted text and comments replaced by spaces. */
  code: string;
  placeholders: { name: string; offset: number }[];
}

export const PLACEHOLDER = /\{\{\s*([^{}]*?)\s*\}\}/g;
/** Matches string literals, quoted identifiers and comments. */
const QUOTED_OR_COMMENT = /\bE'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|(\$[A-Za-z_]*\$).*?\1|--[^\n]*|\/\*.*?\*\//gis;

/** Returns the parameter values in order. LIKE wildcards are escaped in each value that may be in a pattern. */
export function bindParameters(
  { placeholders }: CompiledQuery,
  getValue: (placeholder: string) => string | null,
): (string | null)[] {
  return placeholders.map(({ name, isPattern }) =>
    isPattern ? (getValue(name)?.replace(/[\\%_]/g, '\\$&') ?? null) : getValue(name),
  );
}

/** Returns `code` without the parenthesized expressions that contain no placeholder. */
export function stripUnrelatedParentheses(code: string): string {
  const stripped = code.replace(/\([^(){]*\)/g, ' ');
  return stripped === code ? code : stripUnrelatedParentheses(stripped);
}

/** Replaces each placeholder in `source` with a parameter, followed by the type cast `cast`. */
export function compileQuery(source: string, cast = ''): ScannedQuery {
  const code = source.replace(QUOTED_OR_COMMENT, (token) => {
    if (/^(E?'|\$)/i.test(token) && /\{\{\s*[a-z][\w:]*\s*\}\}/.test(token)) {
      throw new Error("A placeholder inside quotes is not replaced. Write it as: '%' || {{ai:account}} || '%'");
    }
    return ' '.repeat(token.length);
  });
  const semicolonIndex = code.search(/;\s*$/);
  if (/;\s*\S|\$\d/.test(code))
    throw new Error('Expected one statement, with {{placeholders}} instead of $1 parameters.');

  const placeholders = [...code.matchAll(PLACEHOLDER)].map((match) => ({ name: match[1] ?? '', offset: match.index }));
  const text = source
    .slice(0, semicolonIndex < 0 ? undefined : semicolonIndex)
    .replace(PLACEHOLDER, (original, _, offset: number) => {
      const index = placeholders.findIndex((placeholder) => placeholder.offset === offset);
      return index < 0 ? original : `$${index + 1}${cast}`;
    });
  return { text, code, placeholders };
}
