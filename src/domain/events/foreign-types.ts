import { distance } from 'fastest-levenshtein';
import { assertEventType, CUSTOM_TYPE_PATTERN, eventDefinitions, RESERVED_TYPE_PATTERN } from './catalog.js';

/**
 * The first parts that a built-in type can have, in this version or a later one. Clients can store any type outside
 * these namespaces, so the list must never grow: a type that fits no other entry belongs in `gatebook`.
 */
export const BUILT_IN_NAMESPACES: ReadonlySet<string> = new Set(
  `access account acknowledgement append approval call checkpoint claims config data decision deliveries delivery discrepancy error
   event execution fix gate gatebook hold immunity job jobs key ledger list passkey policy proposal publish reconciliation
   release resolution retention role rule run session snapshot targets task user witness`.split(/\s+/),
);

const MAX_TYPO_DISTANCE = 2;

/**
 * Returns the type under which a CloudEvent of another system, such as `order.created`, is recorded. Returns undefined
 * if the rules of an ordinary event apply to `type`: it is built in, custom, reserved, or a typo of a built-in type.
 */
export function resolveForeignType(type: string): string | undefined {
  if (eventDefinitions.has(type) || CUSTOM_TYPE_PATTERN.test(type) || RESERVED_TYPE_PATTERN.test(type))
    return undefined;
  const lowercaseType = type.toLowerCase();
  for (const builtInType of eventDefinitions.keys())
    if (distance(lowercaseType, builtInType) <= MAX_TYPO_DISTANCE) return undefined;
  // A name such as `constructor` would match an inherited property in a table that is keyed by type.
  const needsPrefix = BUILT_IN_NAMESPACES.has(lowercaseType.split('.', 1)[0] ?? '') || type in Object.prototype;
  return needsPrefix ? `custom.${type}` : type;
}

/** Throws `unknown-type` if no record can have `type`, because a filter on it would match nothing. */
export function assertRecordableType(type: string): void {
  if (!type.startsWith('custom.') && resolveForeignType(type) !== type) assertEventType(type);
}
