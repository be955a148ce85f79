import { isEqual, isNumericString } from './comparison.js';
import { chargeSteps, getCachedResult } from './cost.js';
import { CelError } from './errors.js';
import { testSome } from './logic.js';
import { formatNumeric, isNumberType, isNumericText, normalizeNumericText, toIndex } from './numbers.js';
import {
  assertNotBlank,
  ExplicitString,
  getCharacters,
  getField,
  getKeys,
  getType,
  isBlank,
  isMap,
  isString,
  throwTypeError,
  toText,
  type MapValue,
  type Value,
} from './values.js';

/** Returns `container[key]`, or undefined if it is absent or null. */
export function findElement(container: Value, key: Value): Value | undefined {
  if (Array.isArray(container)) return container[toIndex(key)] ?? undefined;
  if (!isMap(container)) throwTypeError('a list or a map', container);
  const name = toKey(key);
  const value = getField(container, name);
  if (value === undefined && isNumericText(name) && isInList(key, getKeys(container)))
    throw new CelError('Ambiguous key: it differs from a key of the map, but is equal to it as a number');
  return value;
}

/** Implements `value in container`. */
export function isMember(value: Value, container: Value): boolean {
  return Array.isArray(container) ? isInList(value, container) : findElement(container, value) !== undefined;
}

/** Returns the elements of a list, or the keys of a map. */
export function getElements(container: Value): Value[] {
  if (Array.isArray(container)) return container;
  return isMap(container) ? getKeys(container) : throwTypeError('a list or a map', container);
}

/** Creates a map from alternating keys and values. */
export function createMap(...keysAndValues: Value[]): MapValue {
  chargeSteps(2 * keysAndValues.length);
  const map = Object.create(null) as MapValue;
  for (let index = 0; index < keysAndValues.length; index += 2) {
    const key = toKey(keysAndValues[index] ?? null);
    if (key in map) throw new CelError('A map has a duplicate key');
    map[key] = keysAndValues[index + 1];
  }
  return map;
}

/** Keys are strings, as in JSON, so the number 57 finds the key "57". */
function toKey(value: Value): string {
  if (typeof value === 'boolean') return String(value);
  return isNumberType(getType(value)) ? formatNumeric(value) : toText(value);
}

const MAX_SCANNED_LENGTH = 8;

function isInList(value: Value, list: Value[]): boolean {
  const isMatch = (element: Value): boolean => isEqual(value, element);
  const key = list.length > MAX_SCANNED_LENGTH ? getHashKey(value) : undefined;
  if (key !== undefined) {
    const { buckets, alwaysCompared } = getCachedResult(list, createIndex);
    return testSome([buckets.get(key) ?? [], alwaysCompared], (candidates) => testSome(candidates, isMatch));
  }
  if (testSome(list, isMatch)) return true;
  // An empty list compares nothing, but a blank `value` must not pass `!(value in list)`.
  assertNotBlank(value);
  return false;
}

/** A hash index, which makes `ids.all(id, id in list)` linear. */
interface ListIndex {
  buckets: Map<string, Value[]>;
  /** The elements without a hash key, and one of each kind with a key, so that a mismatch of types still throws. */
  alwaysCompared: Value[];
}

function createIndex(list: Value[]): ListIndex {
  chargeSteps(4 * list.length);
  const index: ListIndex = { buckets: new Map(), alwaysCompared: [] };
  const samples: { text?: Value; numericString?: Value; number?: Value } = {};
  for (const element of list) {
    const key = getHashKey(element);
    if (key === undefined) {
      index.alwaysCompared.push(element);
      continue;
    }
    index.buckets.getOrInsert(key, []).push(element);
    samples[isString(element) ? (isNumericString(element) ? 'numericString' : 'text') : 'number'] ??= element;
  }
  index.alwaysCompared.push(...Object.values(samples));
  return index;
}

/** Values that are equal as text or as numbers have the same key. Returns undefined if `value` cannot be hashed. */
function getHashKey(value: Value): string | undefined {
  if (typeof value === 'number' || typeof value === 'bigint') return String(value);
  if (typeof value !== 'string' && !(value instanceof ExplicitString)) return undefined;
  const text = getCharacters(value);
  if (isBlank(text)) return undefined;
  return isNumericText(text) ? normalizeNumericText(text) : text;
}
