import { expect, test } from 'vitest';
import { ConfigNode } from '../../../src/domain/config/config-node.js';
import { UserError } from '../../../src/domain/errors.js';
import { loadConfigFile } from '../../../src/infrastructure/config/load-config.js';
import { writeTempFile } from '../../support/cli.js';

const parseText = (text) => ConfigNode.parse('gatebook.yaml', text, {});
const repeatItem = (item, count) => Array(count).fill(item).join(', ');

/** Returns 20 levels of anchors, each of which has ten aliases of the previous level. */
function createAliasBomb(formatLevel) {
  const levels = Array.from({ length: 20 }, (_, n) => `k${n + 1}: &a${n + 1} ${formatLevel(repeatItem(`*a${n}`, 10))}`);
  return ['k0: &a0 { x: 1 }', ...levels].join('\n');
}

test.each([
  ['an alias bomb', createAliasBomb((aliases) => `[${aliases}]`), /^gatebook.yaml:7: Aliases expand to over/],
  ['a merge key bomb', createAliasBomb((aliases) => `{ <<: [${aliases}] }`), /^gatebook.yaml:7: Aliases expand/],
  [
    'a long text with many aliases',
    `a: &a ${'x'.repeat(100_000)}\nb: [${repeatItem('*a', 500)}]`,
    /:2: Aliases expand/,
  ],
  ['a circular alias', 'gates: &a [*a]', /:1: Aliases expand/],
  ['too many aliases', `a: &a 1\nb: [${repeatItem('*a', 1001)}]`, /:2: The file has over 1,000 aliases/],
  ['deep nesting', `a: ${'['.repeat(100)}${']'.repeat(100)}`, /:1: Values are nested over 64 levels/],
  ['nesting that overflows the parser', `a: ${'['.repeat(10_000)}${']'.repeat(10_000)}`, /nested over 64 levels/],
  ['over 1 MiB', `# ${'x'.repeat(2 ** 20)}`, /read up to 1 MiB/],
  ['a repeated key', 'a: 1\nb: 2\na: 3', /:3: Map keys must be unique/],
])('a configuration with %s is rejected with a message', (_, text, message) => {
  expect(() => parseText(text)).toThrow(message);
  expect(() => parseText(text)).toThrow(UserError);
});

test('one anchor can be shared by hundreds of gates', () => {
  const gates = parseText(`gates: [&a { timeout: 5s }, ${repeatItem('{ <<: *a, name: x }', 300)}]`).get('gates');
  expect(gates.get(300).value).toEqual({ timeout: '5s', name: 'x' });
});

test('a literal U+FFFD is valid in a configuration, and an invalid byte is not', () => {
  const text = 'gates: [{ name: no-mojibake, lacks: "\uFFFD" }]';
  expect(loadConfigFile(writeTempFile('gatebook.yaml', text)).get('gates').get(0).get('lacks').value).toBe('\uFFFD');
  expect(() => loadConfigFile(writeTempFile('gatebook.yaml', Buffer.from('# café', 'latin1')))).toThrow('not UTF-8');
});
