import { Allow, isString, ValidateBy, type ValidationOptions } from 'class-validator';
import type { JsonObject } from '../json.js';
import { MAX_ID_LENGTH } from '../limits.js';
import { parseDuration, parseTime, parseTimeBound } from '../time.js';

/** A rule for which class-validator has no decorator. */
export interface Constraint {
  /** The text that completes the error message "<field> must be …". */
  expected: string;
  schema?: JsonObject;
  accepts(value: unknown): boolean;
}

type DecoratorFactory = (options?: ValidationOptions) => PropertyDecorator;

export const CUSTOM_CONSTRAINT = 'customConstraint';
const isNotBlank = (text: string): boolean => /\S/.test(text);
const ID_PATTERN = new RegExp(`^\\P{Cc}{0,${MAX_ID_LENGTH}}$`, 'u');
const SLUG_PATTERN = /^[\p{L}\p{M}\p{N}_.-]{1,64}$/u;
const SLUG_FORMAT = 'a name of up to 64 letters, digits, dots, dashes and underscores';
const ID_LIMITS = `at most ${MAX_ID_LENGTH} characters, with no control characters`;

export function createDecorator(constraint: Constraint): DecoratorFactory {
  const validator = { validate: (value: unknown) => constraint.accepts(value) };
  return (options) => ValidateBy({ name: CUSTOM_CONSTRAINT, constraints: [constraint], validator }, options);
}

function createStringConstraint(expected: string, isValid: (text: string) => boolean, schema?: JsonObject): Constraint {
  return { expected, schema: { type: 'string', ...schema }, accepts: (value) => isString(value) && isValid(value) };
}

/** Sets the field's description in the OpenAPI document. */
export const Description = (description: string): PropertyDecorator => Allow({ context: { description } });

export const nonBlankString = createStringConstraint('a string that is not blank', isNotBlank, { minLength: 1 });
export const IsNotBlank = createDecorator(nonBlankString);

export function createShortTextConstraint(maxLength: number): Constraint {
  const expected = `${nonBlankString.expected}, of at most ${maxLength} characters`;
  return createStringConstraint(expected, (text) => text.length <= maxLength && isNotBlank(text), { maxLength });
}

/** Unlike `@MaxLength`, it counts UTF-16 code units, so `maxLength` also bounds the stored size. */
export function IsShortText(maxLength: number, options?: ValidationOptions): PropertyDecorator {
  return createDecorator(createShortTextConstraint(maxLength))(options);
}

/** An id that is stored in a record permanently, even after an erasure. */
export const identifier = createStringConstraint(
  `${nonBlankString.expected}, of ${ID_LIMITS}`,
  (text) => ID_PATTERN.test(text) && isNotBlank(text),
  { minLength: 1, maxLength: MAX_ID_LENGTH },
);
export const IsIdentifier = createDecorator(identifier);

/** The id of an existing entity. A blank id is valid here, so that the writer rejects it and records the attempt. */
export const IsReference = createDecorator(
  createStringConstraint(`a string of ${ID_LIMITS}`, (text) => ID_PATTERN.test(text), { maxLength: MAX_ID_LENGTH }),
);

/** A name from the configuration. Its character set is restricted, so that a note can include it unescaped. */
export const IsSlug = createDecorator(createStringConstraint(SLUG_FORMAT, (text) => SLUG_PATTERN.test(text)));

/** A seq or a count. */
export const IsWholeNumber = createDecorator({
  expected: 'an integer of 0 or more',
  schema: { type: 'integer', minimum: 0, maximum: Number.MAX_SAFE_INTEGER },
  accepts: (value) => Number.isSafeInteger(value) && (value as number) >= 0,
});

const isSeqText = (text: string): boolean => /^\d{1,15}$/.test(text);
const isTime = (text: string): boolean => parseTime(text) !== undefined;
const isTimeBound = (text: string): boolean => parseTimeBound(text, 'start') !== undefined;
const isSeqOrTime = (text: string): boolean => isSeqText(text) || isTimeBound(text);
const isDuration = (text: string): boolean => !!parseDuration(text);
const ZONED_TIME = 'a valid RFC 3339 time with its zone, such as 2026-08-24T21:00:00+08:00';
const TIME_BOUND = 'an RFC 3339 time with its zone, or a date such as 2026-08-24';

export const IsTime = createDecorator(createStringConstraint(ZONED_TIME, isTime, { format: 'date-time' }));
export const IsTimeBound = createDecorator(createStringConstraint(TIME_BOUND, isTimeBound));
export const IsSeqOrTime = createDecorator(createStringConstraint(`a seq, ${TIME_BOUND}`, isSeqOrTime));
export const IsDuration = createDecorator(createStringConstraint('a duration such as 90s, 30m, 26h or 7d', isDuration));
export const IsCursor = createDecorator(createStringConstraint("the previous page's `next`", isSeqText));

/** Accepts one value that satisfies `item`, or a non-empty array of at most `maxItems` such values. */
export function createOneOrManyConstraint(item: Constraint, maxItems = Infinity): Constraint {
  return {
    expected: `${item.expected}, or an array of ${maxItems < Infinity ? `1 to ${maxItems}` : 'one or more'} of them`,
    accepts(value) {
      const items = [value].flat();
      return items.length > 0 && items.length <= maxItems && items.every((element) => item.accepts(element));
    },
  };
}
