/** Control, surrogate and bidirectional characters, which a terminal or editor would interpret, hide or alter. */
const INVISIBLE_PATTERN = /[^\P{Cc}\n\t]|[\p{Cs}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/gu;
const MARKUP_PATTERN = /[\n\t*\\]|<[^\s=]|<=\S*@|~[^~]*~|\][(:[]|&#?\w+;|(?<![\p{L}\p{N}])_/u;
const CODE_FENCE_PATTERN = /^(`{3,})(text|json string)\n([^]*)\n\1$/;

/** Returns true if Markdown renders `text` unchanged, as a single line. */
export function isPlainText(text: string): boolean {
  return text !== '' && text === text.trim() && text.search(INVISIBLE_PATTERN) < 0 && !MARKUP_PATTERN.test(text);
}

/** Returns the lines of a fenced code block from which `decodeCodeFence` restores `text` exactly. */
export function encodeCodeFence(text: string): string[] {
  const canEmbedVerbatim = text !== '' && text.search(INVISIBLE_PATTERN) < 0 && !/[^\S\n]$/m.test(text);
  const body = canEmbedVerbatim ? text : JSON.stringify(text).replace(INVISIBLE_PATTERN, escapeCodeUnit);
  const maxBacktickCount = (body.match(/`+/g) ?? []).reduce((max, backticks) => Math.max(max, backticks.length), 2);
  const fence = '`'.repeat(maxBacktickCount + 1);
  return [fence + (canEmbedVerbatim ? 'text' : 'json string'), ...body.split('\n'), fence];
}

const escapeCodeUnit = (codeUnit: string): string => `\\u${codeUnit.charCodeAt(0).toString(16).padStart(4, '0')}`;

export function decodeCodeFence(value: string): string | undefined {
  const [, fence = '', infoString, body] = CODE_FENCE_PATTERN.exec(value) ?? [];
  if (body === undefined || body.includes(fence)) return undefined;
  if (infoString === 'text') return body;
  try {
    const parsed: unknown = JSON.parse(body);
    return typeof parsed === 'string' ? parsed : undefined;
  } catch {
    return undefined;
  }
}
