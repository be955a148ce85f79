import Big from 'big.js';
import { chargeSteps } from './cost.js';
import { CelError } from './errors.js';
import { isString, NumericConcatenation, throwTypeError, toText, TypedValue, type Type, type Value } from './values.js';

/** A `number` stands for the decimal that it is printed as, so 0.1 is exactly one tenth. */
type Numeric = number | bigint | Rational;

/** These limits cover every finite double. */
const MAX_DECIMAL_LENGTH = 400;
const MAX_EXPONENT = 400;
const MAX_RESULT_DIGITS = 1000;
const MAX_RESULT = 10n ** BigInt(MAX_RESULT_DIGITS);
const MAX_SMALL_RESULT = 1n << 128n;
/** A double represents any decimal number of up to 15 digits without loss. */
const MAX_EXACT_DIGITS = 15;

/** An exact double. A fraction, unlike a rounded decimal, keeps `100.0 / 30 * 3 == 10` true. It is not reduced. */
export class Rational extends TypedValue {
  /** `denominator` is positive. */
  constructor(
    readonly numerator: bigint,
    readonly denominator = 1n,
  ) {
    super('double');
    const magnitude = numerator < 0n ? -numerator : numerator;
    if (magnitude >= MAX_RESULT || denominator >= MAX_RESULT)
      throw new CelError(`The result has more than ${MAX_RESULT_DIGITS} digits`);
    chargeSteps(2);
  }

  /** Returns the cost of one operation on this number. */
  getStepCount(): number {
    const { numerator, denominator } = this;
    return numerator < MAX_SMALL_RESULT && -numerator < MAX_SMALL_RESULT && denominator < MAX_SMALL_RESULT ? 1 : 100;
  }
}

export class Uint extends TypedValue {
  constructor(readonly value: bigint) {
    super('uint');
    if (BigInt.asUintN(64, value) !== value) throw new CelError('The result is out of the range of uint');
  }
}

export function checkIntRange(value: bigint): bigint {
  if (BigInt.asIntN(64, value) !== value) throw new CelError('The result is out of the range of int');
  return value;
}

export const isNumberType = (type: Type): boolean => type === 'double' || type === 'int' || type === 'uint';

const NUMERIC_TEXT = /^-?\d+(?:\.\d+)?$/;

/** Returns true if `text` is coerced to a number. An exponent is excluded, because `12e3` may be an identifier. */
export const isNumericText = (text: string): boolean => NUMERIC_TEXT.test(text);

/** Returns the text that `String` gives for the number in the numeric `text`, without rounding it. */
export function normalizeNumericText(text: string): string {
  if (/^[1-9]\d{0,19}$/.test(text)) return text;
  chargeSteps(4 + Math.floor(text.length / 4));
  return new Big(text).toString();
}

/** Coerces a number or a numeric string. */
function toNumeric(value: Value): Numeric {
  if (typeof value === 'number' || typeof value === 'bigint' || value instanceof Rational) return value;
  if (value instanceof Uint) return value.value;
  if (value instanceof NumericConcatenation) throw createConcatenationError();
  if (!isString(value)) throwTypeError('a number', value);
  const text = toText(value);
  if (!isNumericText(text)) throw new CelError('Expected a number, received a non-numeric string');
  chargeSteps(2);
  return parseDouble(text);
}

export function createConcatenationError(): CelError {
  const error = new CelError('Two numeric strings were concatenated by +, and the result is used as a number');
  error.hint = 'write double(a) + double(b) to add them, or string(a + b) to concatenate them';
  return error;
}

/** Parses a decimal number, which may have an exponent, without rounding it. */
export function parseDouble(text: string): number | Rational {
  return text.length <= MAX_EXACT_DIGITS && isNumericText(text) ? Number(text) : parseRational(text);
}

export function parseRational(text: string): Rational {
  if (text.length > MAX_DECIMAL_LENGTH) throw new CelError(`A number has more than ${MAX_DECIMAL_LENGTH} characters`);
  const match = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i.exec(text);
  if (!match) throw new CelError('Expected a number, received a non-numeric string');
  const [, sign = '', whole = '', fraction = '', exponent = '0'] = match;
  if (Math.abs(Number(exponent)) > MAX_EXPONENT)
    throw new CelError(`The exponent of a number is not between -${MAX_EXPONENT} and ${MAX_EXPONENT}`);
  const scale = Number(exponent) - fraction.length;
  chargeSteps(10 + Math.floor((text.length + Math.abs(scale)) / 4));
  const digits = BigInt(sign + whole + fraction);
  const power = 10n ** BigInt(Math.abs(scale));
  return scale < 0 ? new Rational(digits, power) : new Rational(digits * power);
}

/** Coerces a number or a numeric string, and charges for one operation on it. */
export function toRational(value: Value): Rational {
  const numeric = toNumeric(value);
  if (numeric instanceof Rational) {
    chargeSteps(numeric.getStepCount());
    return numeric;
  }
  const isInteger = typeof numeric === 'bigint' || Number.isSafeInteger(numeric);
  return isInteger ? new Rational(BigInt(numeric)) : parseRational(String(numeric));
}

/** Returns a negative number, zero or a positive number. Coerces numeric strings. */
export function compareNumbers(left: Value, right: Value): number {
  const first = toNumeric(left);
  const second = toNumeric(right);
  if (isNativelyComparable(first) && isNativelyComparable(second)) return compareNatively(first, second);
  const [x, y] = [toRational(first), toRational(second)];
  return compareNatively(x.numerator * y.denominator, y.numerator * x.denominator);
}

/** Above the safe integers, a double differs from the decimal that it is printed as. */
const isNativelyComparable = (value: Numeric): value is number | bigint =>
  typeof value === 'bigint' || (typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER);

export const compareNatively = (left: number | bigint, right: number | bigint): number =>
  left < right ? -1 : Number(left > right);

/** Rounds a number toward zero. */
export function truncateNumber(value: Value): bigint {
  const { numerator, denominator } = toRational(value);
  return numerator / denominator;
}

/** Coerces a whole number of any type to an index. */
export function toIndex(value: Value): number {
  const { numerator, denominator } = toRational(value);
  if (numerator % denominator !== 0n) throw new CelError('Expected a whole number, received a fraction');
  return Number(numerator / denominator);
}

/** Formats a number in decimal notation. Throws for a fraction such as one third. */
export function formatNumeric(value: Value): string {
  const numeric = toNumeric(value);
  chargeSteps(4);
  if (!(numeric instanceof Rational)) return String(numeric);
  // The decimal expansion of a fraction, if it is finite, has at most one digit for each bit of the denominator.
  const scale = numeric.denominator.toString(2).length;
  chargeSteps(20 * numeric.getStepCount() + 2 * scale);
  const scaled = numeric.numerator * 10n ** BigInt(scale);
  if (scaled % numeric.denominator !== 0n) throw new CelError('The number has no finite decimal representation');
  return new Big(`${scaled / numeric.denominator}e-${scale}`).toString();
}
