import type { RE2JS } from 're2js';
import { getElements } from './collections.js';
import {
  convertToBoolean,
  convertToBytes,
  convertToDouble,
  convertToInteger,
  convertToString,
  convertToTimestamp,
} from './conversions.js';
import { CelError } from './errors.js';
import { checkIntRange, toIndex, Uint } from './numbers.js';
import type { StaticType } from './program.js';
import {
  containsSubstring,
  convertAscii,
  countCodePoints,
  findSubstring,
  getSubstring,
  joinList,
  matchPattern,
  splitText,
  toPattern,
  transformString,
} from './strings.js';
import {
  Duration,
  HOUR_NS,
  MILLISECOND_NS,
  MINUTE_NS,
  SECOND_NS,
  toDuration,
  toTimestamp,
  toTimeZone,
} from './time.js';
import {
  assertNotBlank,
  getType,
  isString,
  Optional,
  toOptional,
  toText,
  TypeValue,
  type Type,
  type Value,
} from './values.js';

export interface FunctionDefinition {
  /** The first parameter of a method is its receiver. */
  parameters: Parameter<unknown>[];
  resultType: StaticType;
  call(...convertedArguments: unknown[]): Value;
}

interface Parameter<Argument> {
  /** The static types that compile. Undefined if all of them do. */
  types?: Type[];
  convert: (value: Value, isLiteral?: boolean) => Argument;
  /** If set, a constant argument is converted once, at compile time. */
  isPrecompiled?: true;
  isOptional?: true;
}

function defineFunction<Arguments extends unknown[]>(
  parameters: { [Index in keyof Arguments]: Parameter<Arguments[Index]> },
  resultType: StaticType,
  call: (...convertedArguments: Arguments) => Value,
): FunctionDefinition {
  return { parameters, resultType, call };
}

const acceptTypes = (...types: Type[]): Parameter<Value> => ({ types, convert: (value) => value });

const makeOptional = <Argument>(parameter: Parameter<Argument>): Parameter<Argument | undefined> => ({
  ...parameter,
  isOptional: true,
});

const ANY: Parameter<Value> = { convert: (value) => value };
const TEXT: Parameter<string> = { types: ['string'], convert: toText };
const INDEX: Parameter<number> = { types: ['int', 'uint', 'double'], convert: toIndex };
const OPTIONAL: Parameter<Optional> = { types: ['optional'], convert: toOptional };
const PATTERN: Parameter<RE2JS> = { types: ['string'], convert: toPattern, isPrecompiled: true };
const TIME_ZONE: Parameter<string> = { types: ['string'], convert: toTimeZone, isPrecompiled: true };
const NUMBER_SOURCES: Type[] = ['int', 'uint', 'double', 'string'];

const FUNCTIONS_AND_METHODS = {
  size: defineFunction([acceptTypes('string', 'bytes', 'list', 'map')], 'int', getSize),
  matches: defineFunction([TEXT, PATTERN], 'bool', matchPattern),
};

export const FUNCTIONS: Record<string, FunctionDefinition> = {
  ...FUNCTIONS_AND_METHODS,
  int: defineFunction([acceptTypes(...NUMBER_SOURCES, 'timestamp')], 'int', (value) =>
    checkIntRange(convertToInteger(value)),
  ),
  uint: defineFunction([acceptTypes(...NUMBER_SOURCES)], 'uint', (value) => new Uint(convertToInteger(value))),
  double: defineFunction([acceptTypes(...NUMBER_SOURCES)], 'double', convertToDouble),
  bool: defineFunction([acceptTypes('bool', 'string')], 'bool', convertToBoolean),
  string: defineFunction(
    [acceptTypes(...NUMBER_SOURCES, 'bool', 'bytes', 'timestamp', 'duration')],
    'string',
    convertToString,
  ),
  bytes: defineFunction([acceptTypes('bytes', 'string')], 'bytes', convertToBytes),
  timestamp: defineFunction([acceptTypes('timestamp', 'string', 'int')], 'timestamp', convertToTimestamp),
  duration: defineFunction([acceptTypes('duration', 'string')], 'duration', toDuration),
  dyn: defineFunction([ANY], 'dyn', (value) => value),
  type: defineFunction([ANY], 'type', (value) => new TypeValue(getType(value))),
  'optional.of': defineFunction([ANY], 'optional', (value) => new Optional(value)),
  'optional.none': defineFunction([], 'optional', () => new Optional(undefined)),
};

export const METHODS: Record<string, FunctionDefinition> = {
  ...FUNCTIONS_AND_METHODS,
  contains: defineFunction([TEXT, TEXT], 'bool', containsSubstring),
  startsWith: defineFunction([TEXT, TEXT], 'bool', (text, prefix) => text.startsWith(prefix)),
  endsWith: defineFunction([TEXT, TEXT], 'bool', (text, suffix) => text.endsWith(suffix)),
  indexOf: defineFunction([TEXT, TEXT, makeOptional(INDEX)], 'int', findSubstring.bind(null, 'indexOf')),
  lastIndexOf: defineFunction([TEXT, TEXT, makeOptional(INDEX)], 'int', findSubstring.bind(null, 'lastIndexOf')),
  substring: defineFunction([TEXT, INDEX, makeOptional(INDEX)], 'string', getSubstring),
  split: defineFunction([TEXT, TEXT, makeOptional(INDEX)], 'list', splitText),
  join: defineFunction([acceptTypes('list'), makeOptional(TEXT)], 'string', joinList),
  trim: defineTransform((text) => text.trim()),
  lowerAscii: defineTransform((text) => convertAscii(text, (asciiText) => asciiText.toLowerCase())),
  upperAscii: defineTransform((text) => convertAscii(text, (asciiText) => asciiText.toUpperCase())),

  hasValue: defineFunction([OPTIONAL], 'bool', ({ value }) => isPresent(value)),
  value: defineFunction([OPTIONAL], 'dyn', ({ value }) => {
    if (value === undefined) throw new CelError('The optional has no value');
    return value;
  }),

  getFullYear: defineAccessor((time) => time.year),
  getMonth: defineAccessor((time) => time.month - 1),
  getDate: defineAccessor((time) => time.day),
  getDayOfMonth: defineAccessor((time) => time.day - 1),
  getDayOfWeek: defineAccessor((time) => time.dayOfWeek % 7),
  getDayOfYear: defineAccessor((time) => time.dayOfYear - 1),
  getHours: defineAccessor(
    (time) => time.hour,
    (nanoseconds) => nanoseconds / HOUR_NS,
  ),
  getMinutes: defineAccessor(
    (time) => time.minute,
    (nanoseconds) => nanoseconds / MINUTE_NS,
  ),
  getSeconds: defineAccessor(
    (time) => time.second,
    (nanoseconds) => nanoseconds / SECOND_NS,
  ),
  getMilliseconds: defineAccessor(
    (time) => time.millisecond,
    (nanoseconds) => (nanoseconds % SECOND_NS) / MILLISECOND_NS,
  ),
};

function defineTransform(transform: (text: string) => string): FunctionDefinition {
  return defineFunction([acceptTypes('string')], 'string', (value) => transformString(value, transform));
}

/** Defines a method of timestamps, and of durations if `readDuration` is given. */
function defineAccessor(
  readTime: (time: Temporal.ZonedDateTime) => number,
  readDuration?: (nanoseconds: bigint) => bigint,
): FunctionDefinition {
  const receiver = readDuration ? acceptTypes('timestamp', 'duration') : acceptTypes('timestamp');
  return defineFunction([receiver, makeOptional(TIME_ZONE)], 'int', (value, zone) => {
    if (value instanceof Duration && readDuration && zone === undefined) return readDuration(value.nanoseconds);
    const instant = toTimestamp(value).toInstant();
    return BigInt(readTime(instant.toZonedDateTimeISO(zone ?? 'UTC')));
  });
}

function getSize(value: Value): bigint {
  // `size(x) == 0` tests for an empty string. Whitespace still throws, so that it cannot pass `size(x) > 0`.
  if (value === '') return 0n;
  if (isString(value)) return BigInt(countCodePoints(toText(value)));
  return BigInt((value instanceof Uint8Array ? value : getElements(value)).length);
}

/** Implements `has`. Throws for a blank `value`, because either result could let a rule pass. */
export function isPresent(value: Value | undefined): boolean {
  if (value !== undefined) assertNotBlank(value);
  return value !== undefined;
}
