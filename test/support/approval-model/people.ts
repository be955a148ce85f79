import { API_KEYS, type ApiKey, type KeyName } from './fixtures.js';
import type { OperationOf } from './operations.js';
import { getProposal, type Entries } from './predicates.js';

const KEYS_BY_NAME = new Map<string, ApiKey>(Object.entries(API_KEYS));

export const findOwner = (name: string): string | undefined => KEYS_BY_NAME.get(name)?.owner;

export const hasRole = (key: KeyName, role: string): boolean => key === 'admin' || API_KEYS[key].roles.includes(role);

/** Returns the person whom a decision counts for. A relayed name has the groups of all keys that it names or owns. */
export function identifyDecider(
  { key, relayedName }: OperationOf<'decide'>,
  entries: Entries,
): { person: string; groups: string[]; isOwn: boolean } {
  const name = relayedName?.toLowerCase() ?? key;
  const person = findOwner(name) ?? name;
  const groups = [...KEYS_BY_NAME]
    .filter(([keyName, { owner }]) => keyName === name || (relayedName !== undefined && owner === name))
    .flatMap(([, apiKey]) => apiKey.groups ?? []);
  return { person, groups, isOwn: getProposal(entries).proposers.includes(person) };
}
