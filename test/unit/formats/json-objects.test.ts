import { expect, test } from 'vitest';
import { JsonObjectSplitter } from '../../../src/cli/formats/json-objects.js';

const objects = [String.raw`{"a":"\\","b":"\"}"}`, '{"c":[\r\n{}]}', '{}'];
const text = `[\r\n${objects.join(',\r\n')}\r\n]`;

test.each([1, 2, 3, text.length])('chunks of %i characters give the same objects and line numbers', (chunkLength) => {
  const splitter = new JsonObjectSplitter('a.json');
  const entries = [];
  for (let offset = 0; offset < text.length; offset += chunkLength)
    entries.push(...splitter.split(text.slice(offset, offset + chunkLength)));
  splitter.end();
  expect(entries).toEqual([2, 3, 5].map((line, index) => ({ line, text: objects[index] })));
});
