import {
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  LineCounter,
  parseDocument,
  type Document,
} from 'yaml';
import { getErrorMessage, UserError } from '../errors.js';
import { formatNumber, quoteForMessage } from '../text.js';

const MAX_MEBIBYTES = 1;
const MAX_DEPTH = 64;
/** The library resolves each alias in time proportional to the number of aliases. */
const MAX_ALIASES = 1000;
const MAX_EXPANDED_VALUES = 500_000;
const MAX_EXPANDED_CHARACTERS = 16_000_000;

export interface YamlDocument {
  document: Document;
  lineCounter: LineCounter;
  rootValue: unknown;
}

type FailAt = (offset: number | undefined, message: string) => never;

/** Parses `text`, the content of the configuration `file`. Throws a UserError if it is invalid or exceeds a limit. */
export function parseYamlDocument(file: string, text: string): YamlDocument {
  if (Buffer.byteLength(text) > MAX_MEBIBYTES * 2 ** 20)
    throw new UserError(`${file} is too large: a configuration is read up to ${MAX_MEBIBYTES} MiB.`);
  const lineCounter = new LineCounter();
  const failAt: FailAt = (offset, message) => {
    throw new UserError(`${file}:${lineCounter.linePos(offset ?? 0).line}: ${message}`);
  };
  try {
    // The parser treats a lone CR as text, so a comment on the first line would extend over the whole file.
    const source = text.replace(/\r\n?/g, '\n');
    // The library's duplicate key check takes quadratic time, and its alias limit also rejects harmless files.
    const document = parseDocument(source, { lineCounter, prettyErrors: false, merge: true, uniqueKeys: false });
    for (const { pos, code, message } of document.errors)
      failAt(pos[0], code === 'RESOURCE_EXHAUSTION' ? DEPTH_MESSAGE : message);
    validateNodes(document, failAt);
    return { document, lineCounter, rootValue: document.toJS({ maxAliasCount: -1 }) ?? {} };
  } catch (error) {
    // The library reports an invalid merge key without a position.
    throw error instanceof UserError ? error : new UserError(`${file}: ${getErrorMessage(error)}`);
  }
}

const DEPTH_MESSAGE = `Values are nested over ${MAX_DEPTH} levels deep.`;

/** Checks tags, keys and aliases, and computes the size of the expanded document without expanding it. */
function validateNodes(document: Document, failAt: FailAt): void {
  const sizesByAnchor = new Map<string, { values: number; characters: number }>();
  const totals = { values: 0, characters: 0, aliases: 0 };

  function visitNode(node: unknown, depth: number): void {
    if (isPair(node)) for (const child of [node.key, node.value]) visitNode(child, depth);
    if (!isNode(node)) return;
    const fail = (message: string): never => failAt(node.range?.[0], message);
    if (depth > MAX_DEPTH) fail(DEPTH_MESSAGE);
    if (isAlias(node)) {
      const size = sizesByAnchor.get(node.source) ?? fail(`No anchor is named "${node.source}".`);
      totals.values += size.values;
      totals.characters += size.characters;
      if (++totals.aliases > MAX_ALIASES) fail(`The file has over ${formatNumber(MAX_ALIASES)} aliases.`);
      if (totals.values > MAX_EXPANDED_VALUES || totals.characters > MAX_EXPANDED_CHARACTERS)
        fail(
          `Aliases expand to over ${formatNumber(MAX_EXPANDED_VALUES)} values or ${formatNumber(MAX_EXPANDED_CHARACTERS)} characters.`,
        );
      return;
    }
    const before = { ...totals };
    // An alias inside its own anchor expands without end.
    if (node.anchor) sizesByAnchor.set(node.anchor, { values: Infinity, characters: 0 });
    totals.values++;
    if (isScalar(node)) {
      // YAML parses a rule's leading "!" as a tag and drops it, which would invert the rule.
      if (node.tag) fail('Put quotes around a value that starts with "!".');
      totals.characters += node.source?.length ?? 0;
    }
    if (isMap(node)) assertUniqueKeys(node.items, failAt);
    if (isCollection(node)) for (const item of node.items) visitNode(item, depth + 1);
    if (node.anchor)
      sizesByAnchor.set(node.anchor, {
        values: totals.values - before.values,
        characters: totals.characters - before.characters,
      });
  }

  visitNode(document.contents, 0);
}

function assertUniqueKeys(pairs: readonly { key: unknown }[], failAt: FailAt): void {
  const names = new Set<string>();
  for (const { key } of pairs) {
    // The value of a merge key is a symbol. A mapping can have several merge keys.
    if (!isScalar(key) || typeof key.value === 'symbol') continue;
    const name = String(key.value);
    if (names.has(name)) failAt(key.range?.[0], `Map keys must be unique, but ${quoteForMessage(name)} is repeated.`);
    names.add(name);
  }
}
