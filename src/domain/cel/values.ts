import { chargeCharacters, chargeSteps, getCachedResult } from './cost.js';
import { BlankOperandError, CelError } from './errors.js';

/** JSON is a `Value` as it is, so an input is never converted or copied. A `bigint` is an int, a `number` a double. */
export type Value = null | boolean | bigint | number | string | Uint8Array | TypedValue | Value[] | MapValue;

/** A field that is null counts as absent. */
export interface MapValue {
  [key: string]: Value | undefined;
}

export type Type =
  | 'null_type'
  | 'bool'
  | 'int'
  | 'uint'
  | 'double'
  | 'string'
  | 'bytes'
  | 'list'
  | 'map'
  | 'timestamp'
  | 'duration'
  | 'optional'
  | 'type';

/** The base class of the values that JSON cannot represent. */
export abstract class TypedValue {
  constructor(readonly type: Type) {}
}

/** The null literal. Unlike a null from the input, it can be compared with any value. */
export const NULL_LITERAL: TypedValue = new (class extends TypedValue {})('null_type');

abstract class MarkedString extends TypedValue {
  constructor(readonly text: string) {
    super('string');
  }
}

/** A string literal, or the result of `string()`. Unlike a string from the input, it is valid if it is blank. */
export class ExplicitString extends MarkedString {}

/** The result of `+` on strings that the author may have meant as numbers. It is never coerced to a number. */
export class NumericConcatenation extends MarkedString {}

export type StringValue = string | MarkedString;

export class Optional extends TypedValue {
  constructor(readonly value: Value | undefined) {
    super('optional');
  }
}

export class TypeValue extends TypedValue {
  constructor(readonly name: Type) {
    super('type');
  }
}

export function getType(value: Value): Type {
  if (typeof value === 'string') return 'string';
  if (typeof value === 'number') return 'double';
  if (typeof value === 'bigint') return 'int';
  if (typeof value === 'boolean') return 'bool';
  if (value === null) return 'null_type';
  if (value instanceof TypedValue) return value.type;
  if (Array.isArray(value)) return 'list';
  return value instanceof Uint8Array ? 'bytes' : 'map';
}

export const isString = (value: Value): value is StringValue =>
  typeof value === 'string' || value instanceof MarkedString;

export const isMap = (value: Value): value is MapValue => getType(value) === 'map';

export const isBlank = (text: string): boolean => text.trimStart() === '';

/** Throws if `value` is a blank string or a null from the input. */
export function assertNotBlank(value: Value): void {
  if (typeof value === 'string') chargeCharacters(value.length);
  if (value === null || (typeof value === 'string' && isBlank(value))) throw new BlankOperandError(value);
}

/** Throws the error for a `value` that is not of the `expected` type. */
export function throwTypeError(expected: string, value: Value): never {
  assertNotBlank(value);
  throw new CelError(`Expected ${expected}, received a value of type ${getType(value)}`);
}

/** Returns the characters of a string, which may be blank. */
export function getCharacters(value: Value): string {
  if (!isString(value)) throwTypeError('a string', value);
  const text = typeof value === 'string' ? value : value.text;
  chargeCharacters(text.length);
  return text;
}

/** Returns the characters of a string. Throws if it is a blank input. */
export function toText(value: Value): string {
  const text = getCharacters(value);
  if (typeof value === 'string' && isBlank(text)) throw new BlankOperandError(text);
  return text;
}

export function toBoolean(value: Value): boolean {
  if (typeof value === 'boolean') return value;
  const text = isString(value) ? toText(value) : undefined;
  return text === 'true' || text === 'false' ? text === 'true' : throwTypeError('true or false', value);
}

export function toOptional(value: Value): Optional {
  return value instanceof Optional ? value : throwTypeError('an optional', value);
}

export function getField(map: MapValue, key: string): Value | undefined {
  return Object.hasOwn(map, key) ? (map[key] ?? undefined) : undefined;
}

const STEPS_PER_KEY = 8;

export function getKeys(map: MapValue): string[] {
  return getCachedResult(map, () => {
    const keys = Object.keys(map);
    chargeSteps(keys.length * STEPS_PER_KEY);
    return keys.filter((key) => getField(map, key) !== undefined);
  });
}
