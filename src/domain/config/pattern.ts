import { getErrorMessage } from '../errors.js';

/** Compiles `source` as a JavaScript regular expression. A leading `(?i)` sets the `i` flag, as in other dialects. */
export function parsePattern(node: { fail(message: string): never }, source: string, flags = ''): RegExp {
  const body = source.replace(/^\(\?i\)/, '');
  // \p{…} and code points above U+FFFF need the `u` flag, but that flag rejects harmless escapes such as \-.
  const isUnicode = /\\[pP]\{|[\u{10000}-\u{10ffff}]/u.test(body);
  try {
    return new RegExp(body, flags + (body === source ? '' : 'i') + (isUnicode ? 'u' : ''));
  } catch (error) {
    return node.fail(`${getErrorMessage(error)}.`);
  }
}
