import { Module } from '@nestjs/common';
import { LedgerModule } from '../ledger/ledger.module.js';
import { ProjectionsModule } from '../projections/projections.module.js';
import { AuditController } from './audit.controller.js';

@Module({ imports: [LedgerModule, ProjectionsModule], controllers: [AuditController] })
export class AuditModule {}
