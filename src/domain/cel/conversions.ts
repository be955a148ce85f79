import Big from 'big.js';
import { chargeSteps } from './cost.js';
import { CelError } from './errors.js';
import {
  createConcatenationError,
  formatNumeric,
  isNumberType,
  parseDouble,
  parseRational,
  toRational,
  truncateNumber,
} from './numbers.js';
import { Duration, SECOND_NS, Timestamp, toTimestamp } from './time.js';
import {
  ExplicitString,
  getCharacters,
  getType,
  isBlank,
  isString,
  NumericConcatenation,
  throwTypeError,
  toText,
  type Value,
} from './values.js';

/** Implements `int()` and `uint()`, except for their range checks. */
export function convertToInteger(value: Value): bigint {
  if (value instanceof Timestamp) return value.getEpochSeconds();
  if (!isString(value)) return truncateNumber(value);
  const text = getNumberText(value);
  if (!/^[+-]?\d+$/.test(text)) throw new CelError('Expected a whole number, received a string that is not one');
  return parseRational(text).numerator;
}

export function convertToDouble(value: Value): Value {
  if (typeof value === 'number') return value;
  return isString(value) ? parseDouble(getNumberText(value)) : toRational(value);
}

function getNumberText(value: Value): string {
  if (value instanceof NumericConcatenation) throw createConcatenationError();
  return toText(value);
}

export function convertToBoolean(value: Value): boolean {
  if (typeof value === 'boolean') return value;
  const text = toText(value);
  if (['true', 'True', 'TRUE', 't', '1'].includes(text)) return true;
  if (['false', 'False', 'FALSE', 'f', '0'].includes(text)) return false;
  throw new CelError('Expected true or false, received a string that is neither');
}

export function convertToBytes(value: Value): Uint8Array {
  chargeSteps(10);
  return value instanceof Uint8Array ? value : Buffer.from(toText(value));
}

/** An int is a number of seconds since the Unix epoch. */
export function convertToTimestamp(value: Value): Timestamp {
  return typeof value === 'bigint' ? new Timestamp(value * SECOND_NS) : toTimestamp(value);
}

/** A blank input stays a blank input. */
export function convertToString(value: Value): Value {
  const text = formatValue(value);
  return typeof value === 'string' && isBlank(text) ? value : new ExplicitString(text);
}

function formatValue(value: Value): string {
  if (isString(value)) return getCharacters(value);
  if (typeof value === 'boolean') return String(value);
  if (isNumberType(getType(value))) return formatNumeric(value);
  if (value instanceof Timestamp) return value.toInstant().toString();
  chargeSteps(20);
  if (value instanceof Duration) return `${new Big(`${value.nanoseconds}e-9`).toFixed()}s`;
  if (!(value instanceof Uint8Array)) throwTypeError('a scalar', value);
  chargeSteps(Math.floor(value.length / 8));
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(value);
  } catch (error) {
    throw new CelError('The bytes are not valid UTF-8', { cause: error });
  }
}
