import { Module } from '@nestjs/common';
import { LedgerModule } from '../ledger/ledger.module.js';
import { ProjectionsModule } from '../projections/projections.module.js';
import { ClockMonitor } from './clock-monitor.service.js';
import { HttpModule } from './http.module.js';
import { MetricsService } from './metrics.service.js';
import { OpenApiService } from './openapi.service.js';
import { OperationsController } from './operations.controller.js';

@Module({
  imports: [HttpModule, LedgerModule, ProjectionsModule],
  controllers: [OperationsController],
  providers: [ClockMonitor, MetricsService, OpenApiService],
})
export class OperationsModule {}
