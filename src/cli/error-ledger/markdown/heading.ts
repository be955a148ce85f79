import { findDate } from './dates.js';

/** The heading for an entry that has no title and whose id cannot be written in a heading. */
export const UNTITLED_HEADING = 'Untitled entry';

// An id without a known prefix needs brackets, or two digits and a separator: `UTF-8 is not read` has no id.
const ID = String.raw`[A-Za-z]{1,12}(?:[-_][A-Za-z]{1,12}){0,2}[-_]?\d{1,14}(?:[-_.][A-Z\d]{1,14}){0,4}[a-z]?(?:~\d+)?`;
const LEADING_ID_PATTERN = new RegExp(String.raw`^(?:[[【](${ID})[\]】]|(${ID})(?![\w-]))`);
const KNOWN_ID_PREFIX = /^(?:E|ERR|ERROR|BUG|INC|EL|F|LRN|FEAT)(?:[-_]|\d)/i;
const OTHER_ID_PREFIX = /^(?!SHA|HTTP|UTF|ISO|RFC)[A-Z][-A-Z]*-\d\d/;
const ICON_OR_NUMBER_PREFIX = /^(?:\p{Extended_Pictographic}\S? |\d{1,4}(?:[.)] |、))/u;
const ID_TERMINATOR = /^(?:$| ?[:：·|—–/]| - )/;
const STATUS_SUFFIX =
  / ?[·|—–-] ?[^\p{L}]{0,4}(?:FIXED|OPEN|RESOLVED|CLOSED|WONTFIX|MITIGATED|已修复|已解决|未修复)(?: ?[(（][^)）]{0,80}[)）])?$/u;
const LEADING_SEPARATORS = /^[\s:：·|—–/-]+/;

export interface EntryHeading {
  id?: string;
  title?: string;
  /** A date at the start or the end of the heading. */
  date?: string;
  status?: string;
}

/** Splits a heading into id, title, date and status. `labelledId` is the value of the entry's `Id` field, if any. */
export function parseHeading(text: string, labelledId?: string): EntryHeading {
  const [id, afterId] = splitId(text, labelledId);
  const status = STATUS_SUFFIX.exec(afterId)?.[0];
  const rest = afterId.slice(0, afterId.length - (status?.length ?? 0)).replace(LEADING_SEPARATORS, '');
  const [date, titleText] = splitDate(rest);
  const title = ['', UNTITLED_HEADING].includes(titleText.trim()) ? undefined : titleText.trim();
  return { id, title, date, status: status?.replace(/^[ ·|—–-]+/, '') };
}

function splitId(text: string, labelledId?: string): [id: string | undefined, rest: string] {
  if (labelledId !== undefined && text.startsWith(labelledId) && ID_TERMINATOR.test(text.slice(labelledId.length)))
    return [labelledId, text.slice(labelledId.length)];
  const plainText = text.replace(/^\*\*([^*]+)\*\*/, '$1').replace(ICON_OR_NUMBER_PREFIX, '');
  const [matchedText = '', bracketedId, bareId = ''] = LEADING_ID_PATTERN.exec(plainText) ?? [];
  const rest = plainText.slice(matchedText.length);
  const isBareId = KNOWN_ID_PREFIX.test(bareId) || (OTHER_ID_PREFIX.test(bareId) && ID_TERMINATOR.test(rest));
  const id = bracketedId ?? (isBareId ? bareId : undefined);
  return id !== undefined && id === (labelledId ?? id) ? [id, rest] : [labelledId, plainText];
}

function splitDate(text: string): [date: string | undefined, rest: string] {
  const date = findDate(text)?.source;
  if (!date) return [undefined, text];
  const before = text.slice(0, text.indexOf(date));
  const after = text.slice(before.length + date.length);
  if (/^[[【(]?$/.test(before)) return [date, after.replace(/^[\]】)]/, '').replace(LEADING_SEPARATORS, '')];
  return /^[\])）]?$/.test(after) ? [date, before.replace(/[ ·|—–([（-]{1,4}$/, '')] : [undefined, text];
}
