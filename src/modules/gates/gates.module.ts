import { Module } from '@nestjs/common';
import { LedgerModule } from '../ledger/ledger.module.js';
import { ProjectionsModule } from '../projections/projections.module.js';
import { GatesController } from './gates.controller.js';
import { TaskService } from './task.service.js';
import { TasksController } from './tasks.controller.js';

@Module({
  imports: [LedgerModule, ProjectionsModule],
  controllers: [GatesController, TasksController],
  providers: [TaskService],
})
export class GatesModule {}
