import { Module } from '@nestjs/common';
import { LedgerModule } from '../ledger/ledger.module.js';
import { ProjectionsModule } from '../projections/projections.module.js';
import { DeadLetterService } from './dead-letter.service.js';
import { DeliveriesController } from './deliveries.controller.js';
import { DispatcherService } from './dispatcher.service.js';
import { OverdueService } from './overdue.service.js';

@Module({
  imports: [LedgerModule, ProjectionsModule],
  controllers: [DeliveriesController],
  providers: [DeadLetterService, DispatcherService, OverdueService],
})
export class DeliveriesModule {}
