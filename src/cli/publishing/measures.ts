const IMAGE_PATTERN = /!\[[^\]\n]{0,500}\]\(|<img\s/gi;
const LINK_PATTERN = /(?<!!)\[[^\]\n]{0,500}\]\(|<a\s/gi;
/** Matches unexpanded template variables and draft markers. */
const PLACEHOLDER_PATTERN = /\{\{[^{}\n]{0,200}\}\}|\b(?:TODO|TBD|FIXME|PLACEHOLDER)\b|[Ll]orem ipsum|待补充|占位/g;

/** Measures Markdown or HTML `content`. `length` is in code points, and `leftovers` counts placeholders. */
export function measureText(content: string): { length: number; images: number; links: number; leftovers: number } {
  const countMatches = (pattern: RegExp): number => content.match(pattern)?.length ?? 0;
  return {
    length: content.length - countMatches(/[\ud800-\udbff]/g),
    images: countMatches(IMAGE_PATTERN),
    links: countMatches(LINK_PATTERN),
    leftovers: countMatches(PLACEHOLDER_PATTERN),
  };
}
