import { isJsonObject, toCanonicalJson } from '../../src/domain/json.js';

/** A value that differs between two JSON documents. `before` or `after` is undefined if the field is absent. */
export interface JsonChange {
  /** A path such as `lines[0].amount`. The empty string is the whole document. */
  path: string;
  before: unknown;
  after: unknown;
}

/** Lists the innermost values that differ between `before` and `after`. The order of object keys is ignored. */
export function listJsonChanges(before: unknown, after: unknown, path = ''): JsonChange[] {
  if (Array.isArray(before) && Array.isArray(after))
    return Array.from({ length: Math.max(before.length, after.length) }, (_, index) =>
      listJsonChanges(before[index], after[index], `${path}[${index}]`),
    ).flat();
  if (isJsonObject(before) && isJsonObject(after)) {
    const [beforeFields, afterFields] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
    return [...new Set([...beforeFields.keys(), ...afterFields.keys()])].flatMap((name) =>
      listJsonChanges(beforeFields.get(name), afterFields.get(name), path === '' ? name : `${path}.${name}`),
    );
  }
  const isEqual = before !== undefined && after !== undefined && toCanonicalJson(before) === toCanonicalJson(after);
  return isEqual ? [] : [{ path, before, after }];
}
