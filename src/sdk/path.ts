import { encodePathSegment } from '../domain/path-segment.js';

/** A template tag that URL-encodes each interpolated value as one path segment: path`/v1/accounts/${id}`. */
export function path(template: TemplateStringsArray, ...segments: (string | number)[]): string {
  return String.raw(template, ...segments.map(encodePathSegment));
}
