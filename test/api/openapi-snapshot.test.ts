import { expect, test } from 'vitest';
import { useSharedLedger } from '../support/ledger.js';

const PROSE_KEYWORDS = new Set(['description', 'summary']);
/** Keywords whose values are instance data, in which no key is an annotation. */
const LITERAL_KEYWORDS = new Set(['const', 'default', 'enum', 'example', 'examples']);
const UNORDERED_KEYWORDS = new Set(['parameters', 'required', 'tags']);
/** Keywords whose values map arbitrary names to objects, so that a key such as `default` is not a keyword. */
const MAP_KEYWORDS = new Set(['properties', 'responses', 'schemas']);

function getSortKey(item) {
  return typeof item === 'string' ? item : `${item.in} ${item.name}`;
}

function sortUnorderedArray(items) {
  return items.toSorted((left, right) => (getSortKey(left) < getSortKey(right) ? -1 : 1));
}

/** Removes prose annotations, and sorts object keys and unordered arrays. */
function normalizeNode(node, isMap = false) {
  if (Array.isArray(node)) return node.map((item) => normalizeNode(item));
  if (node === null || typeof node !== 'object') return node;
  const normalized = {};
  for (const key of Object.keys(node).sort()) {
    const value = node[key];
    if (isMap) normalized[key] = normalizeNode(value);
    else if (LITERAL_KEYWORDS.has(key)) normalized[key] = value;
    else if (UNORDERED_KEYWORDS.has(key) && Array.isArray(value))
      normalized[key] = sortUnorderedArray(normalizeNode(value));
    else if (!PROSE_KEYWORDS.has(key) || typeof value !== 'string')
      normalized[key] = normalizeNode(value, MAP_KEYWORDS.has(key));
  }
  return normalized;
}

const ledger = useSharedLedger();

test('the OpenAPI document without prose annotations matches the snapshot', async () => {
  const document = normalizeNode(await ledger.read('/openapi.json'));
  await expect(`${JSON.stringify(document, null, 2)}\n`).toMatchFileSnapshot('../fixtures/snapshots/openapi.json');
});

test('every reference resolves, and operations describe their query parameters and request bodies', async () => {
  const document = await ledger.read('/openapi.json');
  const references = Array.from(
    JSON.stringify(document).matchAll(/"#\/components\/schemas\/([^"]+)"/g),
    ([, name]) => name,
  );
  expect(references.length).toBeGreaterThan(100);
  expect(references.filter((name) => !(name in document.components.schemas))).toEqual([]);
  expect(document.paths['/v1/lookup'].get.parameters).toContainEqual(
    expect.objectContaining({ name: 'term', in: 'query', required: true }),
  );
  expect(document.paths['/v1/keys'].post.requestBody.content['application/json'].schema.required).toEqual([
    'name',
    'roles',
  ]);
});
