/** The DEL character. It is a control character, so no id contains it. */
const DOT_SEGMENT_PREFIX = '\u007F';

/** URL-encodes `id`. A URL parser removes the segments `.` and `..`, also as `%2E`, so those two get a prefix. */
export function encodePathSegment(id: string | number): string {
  return encodeURIComponent(isDotSegment(id) ? DOT_SEGMENT_PREFIX + id : id);
}

/** Returns the id in `segment`, which has already been URL-decoded. */
export function decodePathSegment(segment: string): string {
  return segment.startsWith(DOT_SEGMENT_PREFIX) && isDotSegment(segment.slice(1)) ? segment.slice(1) : segment;
}

function isDotSegment(id: string | number): id is '.' | '..' {
  return id === '.' || id === '..';
}
