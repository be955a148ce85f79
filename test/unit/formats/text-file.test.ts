import { expect, test } from 'vitest';
import { readTextFile } from '../../../src/cli/formats/text-file.js';
import { writeTempFile } from '../../support/cli.js';

const UTF16 = Buffer.from('TODO: price', 'utf16le');

test.each([
  ['UTF-16LE with a byte order mark', Buffer.concat([Buffer.from([0xff, 0xfe]), UTF16])],
  ['UTF-16LE without a byte order mark', UTF16],
  ['UTF-16BE without a byte order mark', Buffer.from(UTF16).swap16()],
  ['Latin-1', Buffer.from('café au lait', 'latin1')],
])('a file in %s is rejected by name', async (_, bytes) => {
  const path = writeTempFile('draft.md', bytes);
  await expect(readTextFile(path)).rejects.toThrow(`${path}: This is not UTF-8 text.`);
});
