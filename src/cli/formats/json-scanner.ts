import { BACKSLASH, CLOSE_ARRAY, CLOSE_OBJECT, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from '../../domain/json.js';

const SPACE = 0x20;
const LF = 0x0a;
const CR = 0x0d;
const LITERAL_PATTERN = /[-+.\w]*/y;

/**
 * Finds where each JSON value ends, and counts lines, without parsing the value. `JSON.parse` validates it later.
 * To scan a stream, append each chunk to `text`.
 */
export class JsonScanner {
  /** True once a string has contained a line break, which usually means that its closing quote is missing. */
  hasMultilineString = false;
  private depth = 0;
  private isInString = false;

  constructor(
    public text = '',
    public offset = 0,
    public line = 1,
  ) {}

  /** Skips whitespace, and returns the next character without consuming it, or '' at the end of `text`. */
  peek(): string {
    while (this.text.charCodeAt(this.offset) <= SPACE) this.skipCharacter();
    return this.text.charAt(this.offset);
  }

  skipCharacter(): void {
    if (isLineBreak(this.text, this.offset++)) this.line++;
  }

  /** Skips a number, `true`, `false` or `null`. */
  skipLiteral(): void {
    LITERAL_PATTERN.lastIndex = this.offset;
    LITERAL_PATTERN.test(this.text);
    this.offset = LITERAL_PATTERN.lastIndex;
  }

  /**
   * Skips a string, array or object. Returns false if `text` ends first, and the next call then resumes the value.
   * With `ignoreArrays`, an object ends at its closing brace even if a square bracket in it is unbalanced.
   */
  skipEnclosedValue(ignoreArrays = false): boolean {
    let { offset, depth, isInString } = this;
    const { text } = this;
    while (offset < text.length) {
      const code = text.charCodeAt(offset++);
      if (code === QUOTE) isInString = !isInString;
      else if (isInString) {
        if (code === BACKSLASH) offset++;
        else if (code === LF || code === CR) this.hasMultilineString = true;
        continue;
      } else if (code === OPEN_OBJECT || (code === OPEN_ARRAY && !ignoreArrays)) depth++;
      else if (code === CLOSE_OBJECT || (code === CLOSE_ARRAY && !ignoreArrays)) depth--;
      else if (code < SPACE && isLineBreak(text, offset - 1)) this.line++;
      if (depth === 0 && !isInString) break;
    }
    this.offset = offset;
    this.depth = depth;
    this.isInString = isInString;
    return depth === 0 && !isInString;
  }
}

/** A CRLF counts once, at its CR. */
function isLineBreak(text: string, offset: number): boolean {
  const code = text.charCodeAt(offset);
  return code === CR || (code === LF && text.charCodeAt(offset - 1) !== CR);
}
