import { expect } from 'vitest';

export const joinLines = (...rows) => `${rows.join('\n')}\n`;
export const toJsonLines = (values) => joinLines(...values.map((value) => JSON.stringify(value)));

/** Asserts that an import exited with code 2, and that its error message contains each of `parts`. */
export function expectImportError({ code, stderr }, ...parts) {
  for (const part of parts) expect(stderr).toContain(part);
  expect(code).toBe(2);
}
