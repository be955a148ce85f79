import { Module } from '@nestjs/common';
import { ProjectionsModule } from '../projections/projections.module.js';
import { CoverageController } from './coverage.controller.js';

@Module({ imports: [ProjectionsModule], controllers: [CoverageController] })
export class CoverageModule {}
