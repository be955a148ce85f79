import { RE2JS } from 're2js';
import { getErrorMessage } from '../errors.js';
import { chargeCharacters, chargeSteps, getCachedResult } from './cost.js';
import { CelError } from './errors.js';
import { ExplicitString, getCharacters, isBlank, throwTypeError, toText, type Value } from './values.js';

// CEL counts code points, where JavaScript counts UTF-16 code units.

export function countCodePoints(text: string): number {
  chargeCharacters(4 * text.length);
  let count = 0;
  for (let offset = 0; offset < text.length; offset += getCodePointLength(text, offset)) count++;
  return count;
}

const getCodePointLength = (text: string, offset: number): number => ((text.codePointAt(offset) ?? 0) > 0xffff ? 2 : 1);

/** Converts an `index` in code points to an offset in code units. */
function toOffset(text: string, index: number): number {
  if (index < 0 || index > countCodePoints(text)) throw new CelError('The index is out of the range of the string');
  let offset = 0;
  for (let count = 0; count < index; count++) offset += getCodePointLength(text, offset);
  return offset;
}

export function getSubstring(text: string, start: number, end?: number): string {
  if (end !== undefined && end < start) throw new CelError('The end index is less than the start index');
  return text.slice(toOffset(text, start), end === undefined ? undefined : toOffset(text, end));
}

/** Charges for the worst case of a search, in which most of `substring` matches at every offset. */
function chargeSearch(text: string, substring: string): void {
  chargeCharacters(Math.max(0, text.length - substring.length + 1) * substring.length);
}

export function containsSubstring(text: string, substring: string): boolean {
  chargeSearch(text, substring);
  return text.includes(substring);
}

export function findSubstring(
  method: 'indexOf' | 'lastIndexOf',
  text: string,
  substring: string,
  start?: number,
): bigint {
  chargeSearch(text, substring);
  const offset = text[method](substring, start === undefined ? undefined : toOffset(text, start));
  return BigInt(offset < 0 ? -1 : countCodePoints(text.slice(0, offset)));
}

/** Splits `text` into at most `maxParts` parts, the last of which is the remainder. A negative `maxParts` is no limit. */
export function splitText(text: string, separator: string, maxParts = -1): Value[] {
  // A blank `text` is a literal, such as a default, because a blank input has already failed.
  if (text === '' && separator !== '' && maxParts !== 0) return [new ExplicitString(text)];
  chargeSearch(text, separator);
  chargeSteps(Math.floor(text.length / 2));
  const parts = separator === '' ? Array.from(text) : text.split(separator);
  if (maxParts < 0 || parts.length <= maxParts) return parts;
  return maxParts === 0 ? [] : [...parts.slice(0, maxParts - 1), parts.slice(maxParts - 1).join(separator)];
}

export function joinList(list: Value, separator = ''): Value {
  if (!Array.isArray(list)) throwTypeError('a list', list);
  chargeSteps(list.length);
  chargeCharacters(list.length * separator.length);
  const text = list.map(toText).join(separator);
  // No element was a blank input, so a blank result does not hide one.
  return isBlank(text) ? new ExplicitString(text) : text;
}

/** Applies `transform` to a string that may be blank. A blank input stays a blank input, and a literal a literal. */
export function transformString(value: Value, transform: (text: string) => string): Value {
  const text = transform(getCharacters(value));
  return value instanceof ExplicitString ? new ExplicitString(text) : text;
}

/** Applies `convert` to the ASCII characters of `text`. */
export function convertAscii(text: string, convert: (asciiText: string) => string): string {
  if (!/\P{ASCII}/u.test(text)) return convert(text);
  chargeSteps(5 + 2 * text.length);
  return text.replace(/\p{ASCII}+/gu, convert);
}

/** Compiles a regular expression with RE2, which CEL specifies because it does not backtrack. */
export function toPattern(value: Value, isLiteral = false): RE2JS {
  return getCachedResult(toText(value), (source) => {
    if (!isLiteral) chargeSteps(estimateCompilationSteps(source));
    try {
      return RE2JS.compile(source);
    } catch (error) {
      const reason = isLiteral ? `: ${getErrorMessage(error).replace('error parsing regexp: ', '')}` : '';
      throw new CelError(`Invalid regular expression${reason}`, { cause: error });
    }
  });
}

/** RE2 expands each counted repetition, up to a factor of 1,000, and each Unicode class or case-insensitive range. */
function estimateCompilationSteps(source: string): number {
  const counts = source.matchAll(/\{(?:\d*,)?(\d+),?\}/g).map(([, count]) => Number(count) || 1);
  const repetitionFactor = Math.min(
    1000,
    counts.reduce((product, count) => product * count, 1),
  );
  const stepsPerCharacter = /\\p|\(\?[a-z]*i/i.test(source) ? 2000 : 100;
  return 1000 + source.length * (stepsPerCharacter + 10 * repetitionFactor);
}

export function matchPattern(text: string, pattern: RE2JS): boolean {
  chargeSteps(10 + Math.floor((text.length * pattern.programSize()) / 4));
  return pattern.test(text);
}
