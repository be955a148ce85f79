import { Module } from '@nestjs/common';
import { LedgerModule } from '../ledger/ledger.module.js';
import { ProjectionsModule } from '../projections/projections.module.js';
import { ErasureController } from './erasure.controller.js';
import { ErasureService } from './erasure.service.js';

@Module({ imports: [LedgerModule, ProjectionsModule], controllers: [ErasureController], providers: [ErasureService] })
export class ErasureModule {}
