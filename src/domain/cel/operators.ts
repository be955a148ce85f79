import type { BinaryOperator } from '@marcbachmann/cel-js';
import { isMember } from './collections.js';
import { compareValues, isEqual, isNumericString } from './comparison.js';
import { chargeCharacters, chargeSteps } from './cost.js';
import { CelError } from './errors.js';
import { checkIntRange, isNumericText, Rational, toRational, Uint } from './numbers.js';
import { Duration, Timestamp, toTimestamp } from './time.js';
import { ExplicitString, isString, NumericConcatenation, toText, type StringValue, type Value } from './values.js';

export const BINARY_OPERATORS: Record<BinaryOperator, (left: Value, right: Value) => Value> = {
  '==': isEqual,
  '!=': (left, right) => !isEqual(left, right),
  '<': (left, right) => compareValues(left, right) < 0,
  '<=': (left, right) => compareValues(left, right) <= 0,
  '>': (left, right) => compareValues(left, right) > 0,
  '>=': (left, right) => compareValues(left, right) >= 0,
  in: isMember,
  '+': addValues,
  '-': subtractValues,
  '*': (left, right) => calculateNumbers('*', left, right),
  '/': (left, right) => calculateNumbers('/', left, right),
  '%': (left, right) => calculateNumbers('%', left, right),
};

export const ORDERING_OPERATORS = ['<', '<=', '>', '>='];

export function negateValue(value: Value): Value {
  if (value instanceof Duration) return new Duration(-value.nanoseconds);
  if (typeof value === 'number') return -value;
  return calculateNumbers('-', value instanceof Uint ? new Uint(0n) : 0n, value);
}

function addValues(left: Value, right: Value): Value {
  if (isString(left) && isString(right)) return concatenateStrings(left, right);
  if (Array.isArray(left) && Array.isArray(right)) {
    chargeSteps(left.length + right.length);
    return left.concat(right);
  }
  if (left instanceof Uint8Array && right instanceof Uint8Array) {
    chargeCharacters(left.length + right.length);
    return Buffer.concat([left, right]);
  }
  if (right instanceof Duration) return addNanoseconds(left, right.nanoseconds);
  return left instanceof Duration ? addNanoseconds(right, left.nanoseconds) : calculateNumbers('+', left, right);
}

function concatenateStrings(left: StringValue, right: StringValue): StringValue {
  const text = toText(left) + toText(right);
  if (left instanceof ExplicitString && right instanceof ExplicitString) return new ExplicitString(text);
  // "60" + "70" is "6070", and "-" + "500" is "-500". Neither may then be compared with a limit.
  const mayBeSum = (isNumericString(left) && isNumericString(right)) || isNumericText(text);
  return mayBeSum ? new NumericConcatenation(text) : text;
}

function subtractValues(left: Value, right: Value): Value {
  if (right instanceof Duration) return addNanoseconds(left, -right.nanoseconds);
  const isTime = (value: Value): boolean => value instanceof Timestamp || (isString(value) && !isNumericString(value));
  if (left instanceof Timestamp || right instanceof Timestamp || (isTime(left) && isTime(right)))
    return new Duration(toTimestamp(left).nanoseconds - toTimestamp(right).nanoseconds);
  return calculateNumbers('-', left, right);
}

function addNanoseconds(value: Value, nanoseconds: bigint): Value {
  if (value instanceof Duration) return new Duration(value.nanoseconds + nanoseconds);
  return new Timestamp(toTimestamp(value).nanoseconds + nanoseconds);
}

const INTEGER_OPERATIONS = {
  '+': (left, right) => left + right,
  '-': (left, right) => left - right,
  '*': (left, right) => left * right,
  '/': (left, right) => left / checkDivisor(right),
  '%': (left, right) => left % checkDivisor(right),
} satisfies Record<string, (left: bigint, right: bigint) => bigint>;

export const ARITHMETIC_OPERATORS = Object.keys(INTEGER_OPERATIONS);

/** Two ints or two uints give a result of that type. Any other operands are coerced, and give an exact double. */
function calculateNumbers(operator: keyof typeof INTEGER_OPERATIONS, left: Value, right: Value): Value {
  const calculate = INTEGER_OPERATIONS[operator];
  if (typeof left === 'bigint' && typeof right === 'bigint') return checkIntRange(calculate(left, right));
  if (left instanceof Uint && right instanceof Uint) return new Uint(calculate(left.value, right.value));

  const [x, y] = [toRational(left), toRational(right)];
  const denominator = x.denominator * y.denominator;
  if (operator === '*') return new Rational(x.numerator * y.numerator, denominator);
  if (operator !== '/' && x.denominator === y.denominator)
    return new Rational(calculate(x.numerator, y.numerator), x.denominator);
  const [first, second] = [x.numerator * y.denominator, y.numerator * x.denominator];
  if (operator !== '/') return new Rational(calculate(first, second), denominator);
  return checkDivisor(second) > 0n ? new Rational(first, second) : new Rational(-first, -second);
}

function checkDivisor(divisor: bigint): bigint {
  if (divisor === 0n) throw new CelError('Division by zero: the result is not a finite number');
  return divisor;
}
