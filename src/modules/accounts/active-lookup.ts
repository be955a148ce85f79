import type { LookupConfig } from '../../domain/accounts/config.js';
import type { LedgerRuntime } from '../ledger/ledger-runtime.js';
import { PinnedLookup } from './pinned-lookup.js';

interface SharedLookup {
  pinnedLookup: PinnedLookup;
  /** The number of leases, plus one while the lookup is configured. */
  referenceCount: number;
}

/** The pinned lookup of the configuration in force. A replaced lookup is closed after its last request has finished. */
export class ActiveLookup {
  private current: SharedLookup | undefined;

  constructor(private readonly ledger: LedgerRuntime) {
    ledger.resources.defer(() => this.replace(undefined));
  }

  async replace(lookup: LookupConfig | undefined): Promise<void> {
    const previous = this.current;
    this.current = lookup && { pinnedLookup: new PinnedLookup(this.ledger, lookup), referenceCount: 1 };
    if (previous) await releaseReference(previous);
  }

  /** Returns a lease that keeps the lookup open until it is disposed of, or undefined if no lookup is configured. */
  async acquire(): Promise<({ pinnedLookup: PinnedLookup } & AsyncDisposable) | undefined> {
    await this.ledger.activeConfig.requireFor('lookup');
    const shared = this.current;
    if (!shared) return undefined;
    shared.referenceCount++;
    return { pinnedLookup: shared.pinnedLookup, [Symbol.asyncDispose]: () => releaseReference(shared) };
  }
}

async function releaseReference(shared: SharedLookup): Promise<void> {
  if (--shared.referenceCount === 0) await shared.pinnedLookup[Symbol.asyncDispose]();
}
