import { Module, type OnModuleInit } from '@nestjs/common';
import { isSameQuery } from '../../domain/config/query-section.js';
import { LedgerRuntime } from '../ledger/ledger-runtime.js';
import { LedgerModule } from '../ledger/ledger.module.js';
import { ProjectionsModule } from '../projections/projections.module.js';
import { AccountImportController } from './account-import.controller.js';
import { AccountsController } from './accounts.controller.js';
import { ActiveLookup } from './active-lookup.js';
import { PinnedLookup } from './pinned-lookup.js';

@Module({ imports: [LedgerModule, ProjectionsModule], controllers: [AccountsController, AccountImportController] })
export class AccountsModule implements OnModuleInit {
  constructor(private readonly ledger: LedgerRuntime) {}

  onModuleInit(): void {
    const { ledger } = this;
    const activeLookup = ledger.getFeatureState(ActiveLookup);
    ledger.activeConfig.hooks.push({
      async validate({ lookup }, previous) {
        if (!lookup) return undefined;
        await using pinnedLookup = new PinnedLookup(ledger, lookup);
        const unchecked = await pinnedLookup.validateStatement();
        return isSameQuery(lookup, previous?.lookup) ? undefined : unchecked;
      },
      activate: ({ lookup }) => void activeLookup.replace(lookup),
    });
  }
}
