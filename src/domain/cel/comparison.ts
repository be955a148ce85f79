import { chargeCharacters } from './cost.js';
import { CelError } from './errors.js';
import { testEvery } from './logic.js';
import {
  compareNatively,
  compareNumbers,
  createConcatenationError,
  isNumberType,
  isNumericText,
  normalizeNumericText,
} from './numbers.js';
import { Duration, toTimestamp } from './time.js';
import {
  assertNotBlank,
  ExplicitString,
  getCharacters,
  getField,
  getKeys,
  getType,
  isMap,
  isString,
  NULL_LITERAL,
  NumericConcatenation,
  Optional,
  toBoolean,
  toText,
  TypeValue,
  type StringValue,
  type Value,
} from './values.js';

// Facts come from a database, which often returns numbers and times as strings. In standard CEL, "10" < "9" and
// "ten" != 10 are both true, so a rule could pass on invalid data. These comparisons coerce their operands or throw.

/** Returns a negative number, zero or a positive number. Strings are ordered as numbers or times, never lexically. */
export function compareValues(left: Value, right: Value): number {
  const leftType = getType(left);
  const rightType = getType(right);
  if (isNumberType(leftType) || isNumberType(rightType)) return compareNumbers(left, right);
  if (leftType === 'bool' || rightType === 'bool') return Number(toBoolean(left)) - Number(toBoolean(right));
  const areStrings = leftType === 'string' && rightType === 'string';
  if (areStrings && (isNumericString(left) || isNumericString(right))) return compareNumbers(left, right);
  if (areStrings || leftType === 'timestamp' || rightType === 'timestamp')
    return compareNatively(toTimestamp(left).nanoseconds, toTimestamp(right).nanoseconds);
  if (left instanceof Duration && right instanceof Duration)
    return compareNatively(left.nanoseconds, right.nanoseconds);
  if (left instanceof Uint8Array && right instanceof Uint8Array) {
    chargeCharacters(left.length);
    return Buffer.compare(left, right);
  }
  assertNotBlank(left);
  assertNotBlank(right);
  if (leftType === rightType) throw new CelError(`Cannot order values of type ${leftType}`);
  throw new CelError(`Cannot compare values of different types: ${leftType} and ${rightType}`);
}

export function isEqual(left: Value, right: Value): boolean {
  if (isString(left) && isString(right)) return isEqualString(left, right);
  if (left === NULL_LITERAL || right === NULL_LITERAL) {
    const other = left === NULL_LITERAL ? right : left;
    if (other instanceof Optional) throw new CelError('Cannot compare an optional with null');
    if (other !== null) assertNotBlank(other);
    return getType(other) === 'null_type';
  }
  if (Array.isArray(left) && Array.isArray(right))
    return left.length === right.length && testEvery(left, (item, index) => isEqual(item, right[index] ?? null));
  if (isMap(left) && isMap(right)) {
    const keys = getKeys(left);
    const isEqualField = (key: string): boolean => isEqualOptional(getField(left, key), getField(right, key));
    return keys.length === getKeys(right).length && testEvery(keys, isEqualField);
  }
  if (left instanceof Optional && right instanceof Optional) return isEqualOptional(left.value, right.value);
  if (left instanceof TypeValue && right instanceof TypeValue) return left.name === right.name;
  return compareValues(left, right) === 0;
}

function isEqualOptional(left: Value | undefined, right: Value | undefined): boolean {
  if (left !== undefined && right !== undefined) return isEqual(left, right);
  assertNotBlank(left ?? right ?? NULL_LITERAL);
  return left === right;
}

function isEqualString(left: StringValue, right: StringValue): boolean {
  const hasExplicitOperand = left instanceof ExplicitString || right instanceof ExplicitString;
  // This is the only comparison that accepts a blank input: `facts.note == ''`.
  if (hasExplicitOperand && getCharacters(left) === getCharacters(right)) return true;
  const leftText = toText(left);
  const rightText = toText(right);
  const hasConcatenation = left instanceof NumericConcatenation || right instanceof NumericConcatenation;
  if (hasConcatenation && !hasExplicitOperand && isNumericString(left) && isNumericString(right))
    throw createConcatenationError();
  if (leftText === rightText) return true;
  const areNumeric = isNumericText(leftText) && isNumericText(rightText);
  if (areNumeric && normalizeNumericText(leftText) === normalizeNumericText(rightText))
    throw new CelError('Ambiguous comparison: the strings differ, but are equal as numbers');
  return false;
}

/** Returns true if `value` is a string that looks like a number, or like a sum of numbers. */
export function isNumericString(value: Value): boolean {
  return value instanceof NumericConcatenation || (isString(value) && isNumericText(toText(value)));
}
