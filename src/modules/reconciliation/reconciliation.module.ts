import { Module } from '@nestjs/common';
import { LedgerModule } from '../ledger/ledger.module.js';
import { ProjectionsModule } from '../projections/projections.module.js';
import { AcknowledgementsController } from './acknowledgements.controller.js';
import { ListService } from './list.service.js';
import { ListsController } from './lists.controller.js';
import { ReconciliationController } from './reconciliation.controller.js';
import { ReconciliationService } from './reconciliation.service.js';
import { SchedulerService } from './scheduler.service.js';

@Module({
  imports: [LedgerModule, ProjectionsModule],
  controllers: [ListsController, ReconciliationController, AcknowledgementsController],
  providers: [ListService, ReconciliationService, SchedulerService],
})
export class ReconciliationModule {}
