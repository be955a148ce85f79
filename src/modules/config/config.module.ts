import { Module, type OnApplicationBootstrap } from '@nestjs/common';
import { LedgerRuntime } from '../ledger/ledger-runtime.js';
import { LedgerModule } from '../ledger/ledger.module.js';
import { ConfigManager } from './config-manager.js';
import { ConfigController } from './config.controller.js';

@Module({ imports: [LedgerModule], controllers: [ConfigController] })
export class ConfigModule implements OnApplicationBootstrap {
  constructor(private readonly ledger: LedgerRuntime) {}

  /** Runs before the other features start, so that a start that is refused does not create or reset the admin key. */
  onApplicationBootstrap(): Promise<void> {
    return this.ledger.getFeatureState(ConfigManager).prepareStart();
  }
}
