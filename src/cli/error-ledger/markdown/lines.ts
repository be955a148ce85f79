import type { Token } from 'markdown-it';
import { parseBlockTokens, splitTableRow } from '../../formats/markdown.js';
import type { TableRow } from '../../formats/table-row.js';
import { normalizeLineBreaks } from '../../formats/text-file.js';

/** A line and its kind of Markdown block. A `covered` line belongs to the table, comment or heading above it. */
export type MarkdownLine = { number: number; text: string } & (
  | { kind: 'text' | 'code' | 'rule' }
  | { kind: 'comment'; html: string }
  | { kind: 'heading'; depth: number; title: string }
  | { kind: 'table'; rows: TableRow[]; source: string[] }
  | { kind: 'covered' }
);

/**
 * Classifies each line of `markdown`, because labels are parsed per line, even inside one paragraph. A table or
 * comment is stored in full on its first line.
 */
export function classifyLines(markdown: string): MarkdownLine[] {
  // Pasted text and Chinese input methods put U+00A0 or U+3000 after a marker, where Markdown requires U+0020.
  const source = normalizeLineBreaks(markdown).replace(/^(#{1,6}|[-*+])[\u00a0\u3000]/gm, '$1 ');
  const sourceLines = source.split('\n');
  const lines = sourceLines.map((text, index): MarkdownLine => ({
    kind: text.trim() ? 'covered' : 'text',
    number: index + 1,
    text,
  }));
  const tokens = parseBlockTokens(source);
  let quoteDepth = 0;
  for (const [index, token] of tokens.entries()) {
    // Of the nested blocks, only code in a list is classified. All other lines of a list or a quote are text.
    if (token.map && (token.level === 0 || (token.tag === 'code' && quoteDepth === 0))) {
      const blockLines = sourceLines.slice(...token.map);
      const inlineText = tokens[index + 1]?.content ?? '';
      for (const line of classifyBlock(token, token.map[0] + 1, blockLines, inlineText)) lines[line.number - 1] = line;
    }
    if (token.tag === 'blockquote') quoteDepth += token.nesting;
  }
  return lines;
}

/** Returns the lines of the block that starts on line `number`, except for those that are covered by its first line. */
function classifyBlock({ type, tag }: Token, number: number, source: string[], inlineText: string): MarkdownLine[] {
  const [text = ''] = source;
  if (type === 'heading_open') {
    // Markdown parses a paragraph directly above `---` as a heading, but here a horizontal rule was intended.
    const isAboveRule = tag === 'h2' && source.length > 1 && (source.length > 2 || /[:：]|[.。]$/.test(text));
    if (!isAboveRule) return [{ kind: 'heading', number, text, depth: Number(tag.slice(1)), title: inlineText }];
    const ruleIndex = source.length - 1;
    return source.map((text, index) => ({ kind: index < ruleIndex ? 'text' : 'rule', number: number + index, text }));
  }
  if (type === 'table_open') {
    const rows = source.map((row, index) => ({ line: number + index, cells: splitTableRow(row).map(parseCell) }));
    // The second line is the delimiter row.
    return [{ kind: 'table', number, text, rows: rows.toSpliced(1, 1), source }];
  }
  const html = type === 'html_block' ? source.join('\n') : '';
  if (/^\s*<!--/.test(html) && html.trimEnd().endsWith('-->')) return [{ kind: 'comment', number, text, html }];
  const kind = tag === 'code' ? 'code' : tag === 'hr' ? 'rule' : 'text';
  return source.map((text, index) => ({ kind, number: number + index, text }));
}

const parseCell = (cell: string): string => cell.replace(/^[ \t]+|(?<![ \t])[ \t]+$/g, '').replace(/<br ?\/?>/gi, '\n');
