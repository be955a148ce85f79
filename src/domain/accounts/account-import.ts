import { LedgerError } from '../errors.js';
import { quoteForMessage } from '../text.js';
import type { AccountRecorded } from './events.js';

/** What an import does with the recorded facts and aliases for which the file has no column. */
export const MISSING_CHOICES = ['keep', 'drop'] as const;
export type MissingChoice = (typeof MISSING_CHOICES)[number];

/** An empty `aliases` array and `emptyFacts` come from empty cells, which remove the recorded values. */
export type ImportedAccount = Pick<AccountRecorded, 'name' | 'aliases' | 'facts'> & {
  id: string;
  emptyFacts?: string[];
};

const MAX_LISTED_FIELDS = 10;

/** Returns the account's new content. Throws if `imported` omits a field of `stored` and `missing` is undefined. */
export function mergeImportedAccount(
  imported: ImportedAccount,
  stored: AccountRecorded | undefined,
  missing: MissingChoice | undefined,
): AccountRecorded {
  const previous = missing === 'drop' ? undefined : stored;
  const statedFacts = new Set([...Object.keys(imported.facts ?? {}), ...(imported.emptyFacts ?? [])]);
  const omittedFacts = Object.entries(previous?.facts ?? {}).filter(([name]) => !statedFacts.has(name));
  const omittedAliases = imported.aliases ? [] : (previous?.aliases ?? []);
  const omittedNames = [...omittedFacts.map(([name]) => name), ...(omittedAliases.length > 0 ? ['aliases'] : [])];
  if (missing === undefined && omittedNames.length > 0) {
    const names = omittedNames.slice(0, MAX_LISTED_FIELDS).map((name) => quoteForMessage(name));
    const detail = `The account ${quoteForMessage(imported.id)} has recorded fields that the import lacks: ${names.join(', ')}${omittedNames.length > names.length ? ', …' : ''}.`;
    throw new LedgerError('import-conflict', detail);
  }
  const aliases = imported.aliases ?? omittedAliases;
  const facts = { ...Object.fromEntries(omittedFacts), ...imported.facts };
  return {
    name: imported.name,
    aliases: aliases.length > 0 ? aliases : undefined,
    facts: Object.keys(facts).length > 0 ? facts : undefined,
  };
}
