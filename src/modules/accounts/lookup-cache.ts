import { LRUCache } from 'lru-cache';
import type { Account } from '../../domain/accounts/responses.js';

const MAX_CACHED_BYTES = 4 * 1024 * 1024;

/** Keeps the results of lookups among the recorded accounts, until any account may have changed. */
export class LookupCache {
  private readonly entries = new LRUCache<string, { account: Account; position: number }>({
    maxSize: MAX_CACHED_BYTES,
    sizeCalculation: ({ account }, term) => JSON.stringify(account).length + term.length,
  });

  /** `position` is that of `AccountChangeTracker`, which increases with every possible change. */
  async getOrLookUp(term: string, position: number, lookUp: () => Promise<Account>): Promise<Account> {
    const entry = this.entries.get(term);
    if (entry?.position === position) return entry.account;
    const account = await lookUp();
    this.entries.set(term, { account, position });
    return account;
  }
}
