import { formatSuggestion } from '../text.js';
import { parseTime } from '../time.js';
import { chargeSteps } from './cost.js';
import { CelError } from './errors.js';
import { parseRational } from './numbers.js';
import { isString, throwTypeError, toText, TypedValue, type Value } from './values.js';

export const MILLISECOND_NS = 1_000_000n;
export const SECOND_NS = 1000n * MILLISECOND_NS;
export const MINUTE_NS = 60n * SECOND_NS;
export const HOUR_NS = 60n * MINUTE_NS;

/** The years 1 to 9999. */
const MIN_TIMESTAMP_NS = -62_135_596_800n * SECOND_NS;
const MAX_TIMESTAMP_NS = 253_402_300_800n * SECOND_NS - 1n;
const MAX_DURATION_NS = 315_576_000_001n * SECOND_NS - 1n;
const TEMPORAL_STEPS = 100;

export class Timestamp extends TypedValue {
  /** `nanoseconds` are counted from the Unix epoch. */
  constructor(readonly nanoseconds: bigint) {
    super('timestamp');
    if (nanoseconds < MIN_TIMESTAMP_NS || nanoseconds > MAX_TIMESTAMP_NS)
      throw new CelError('The timestamp is out of the range of the years 1 to 9999');
  }

  toInstant(): Temporal.Instant {
    chargeSteps(TEMPORAL_STEPS);
    return new Temporal.Instant(this.nanoseconds);
  }

  getEpochSeconds(): bigint {
    // Division rounds toward zero, so it rounds down only if the dividend is not negative.
    return (this.nanoseconds - MIN_TIMESTAMP_NS) / SECOND_NS + MIN_TIMESTAMP_NS / SECOND_NS;
  }
}

export class Duration extends TypedValue {
  constructor(readonly nanoseconds: bigint) {
    super('duration');
    if (nanoseconds < -MAX_DURATION_NS || nanoseconds > MAX_DURATION_NS)
      throw new CelError('The duration is out of the range of 10,000 years');
  }
}

export const createTimestamp = (timeMs: number): Timestamp => new Timestamp(BigInt(timeMs) * MILLISECOND_NS);

/** Coerces an RFC 3339 time, or a date or time in PostgreSQL's output format. The default zone is UTC. */
export function toTimestamp(value: Value): Timestamp {
  if (value instanceof Timestamp) return value;
  if (!isString(value)) throwTypeError('a timestamp', value);
  chargeSteps(50);
  const text = toText(value).replace(' ', 'T');
  // The last form completes a zone offset such as `+02`, as PostgreSQL writes it.
  const timeMs = parseTime(text) ?? parseTime(`${text}Z`) ?? parseTime(`${text}T00:00:00Z`) ?? parseTime(`${text}:00`);
  if (timeMs === undefined) throw new CelError('A string is neither a number nor a time such as 2026-08-24T21:00:00Z');
  const submillisecondDigits = /\.\d{3}(\d{1,6})/.exec(text)?.[1] ?? '';
  return new Timestamp(BigInt(timeMs) * MILLISECOND_NS + BigInt(submillisecondDigits.padEnd(6, '0')));
}

const UNIT_NS = { h: HOUR_NS, m: MINUTE_NS, s: SECOND_NS, ms: MILLISECOND_NS, us: 1000n, µs: 1000n, ns: 1n };
const DURATION_TERM = /(\d+(?:\.\d*)?|\.\d+)(h|ms|m|s|us|µs|ns)/gy;

/** Converts a string such as `1h30m` or `-1.5s`. */
export function toDuration(value: Value): Duration {
  if (value instanceof Duration) return value;
  const text = toText(value);
  const terms = text.replace(/^[+-]/, '');
  let nanoseconds = 0n;
  let parsedLength = 0;
  for (const [term, amount = '', unit] of terms.matchAll(DURATION_TERM)) {
    chargeSteps(10);
    const { numerator, denominator } = parseRational(amount);
    nanoseconds += (numerator * UNIT_NS[unit as keyof typeof UNIT_NS]) / denominator;
    parsedLength += term.length;
  }
  if (terms !== '0' && (terms === '' || parsedLength < terms.length))
    throw new CelError('Expected a duration with the units h, m, s, ms, us or ns, such as 720h');
  return new Duration(text.startsWith('-') ? -nanoseconds : nanoseconds);
}

/** Temporal would also accept a whole timestamp as a zone. */
const TIME_ZONE = /^(?:[a-z][\w/+-]{0,63}|[+-]\d\d(?::?\d\d)?)$/i;

/** Validates an IANA name or a fixed offset. With `isLiteral`, the error suggests a similar name. */
export function toTimeZone(value: Value, isLiteral = false): string {
  const zone = toText(value).replace(/^(?=\d\d:)/, '+');
  chargeSteps(TEMPORAL_STEPS);
  try {
    if (TIME_ZONE.test(zone)) return new Temporal.ZonedDateTime(0n, zone).timeZoneId;
  } catch {
    // Temporal throws for a zone that does not exist.
  }
  const error = new CelError('Unknown time zone');
  const suggestion = isLiteral ? formatSuggestion(zone, Intl.supportedValuesOf('timeZone')) : '';
  error.hint = suggestion.endsWith('?') ? suggestion.replace('Did', 'did') : 'expected an IANA name or an offset';
  throw error;
}
