import { Body, Controller, Get, Post } from '@nestjs/common';
import { ArrayMinSize, IsArray, IsIn, IsOptional } from 'class-validator';
import { projections } from '../../../projections/index.js';
import type { Replies } from '../../domain/replies.js';
import { Description } from '../../domain/validation/constraints.js';
import { Endpoint } from '../../infrastructure/http/endpoint.js';
import { LedgerRuntime } from '../ledger/ledger-runtime.js';
import { ProjectionReader } from './projection-reader.service.js';
import { ProjectionRunner } from './projection-runner.js';

class RebuildDto {
  @IsOptional()
  @IsArray()
  @ArrayMinSize(1)
  @IsIn(projections.map(({ name }) => name), { each: true })
  @Description('Default: all')
  names?: string[];
}

@Controller('v1/projections')
export class ProjectionsController {
  constructor(
    private readonly reader: ProjectionReader,
    private readonly ledger: LedgerRuntime,
  ) {}

  @Get()
  @Endpoint('List the position and state of each projection', { reply: 'ProjectionPage' })
  async list(): Promise<Replies['ProjectionPage']> {
    return { items: await this.reader.listStatuses(), next: null };
  }

  @Post('rebuild')
  @Endpoint('Start rebuilding projections from the log', { roles: ['admin'], status: 202, reply: 'ProjectionPage' })
  async rebuild(@Body() { names }: RebuildDto): Promise<Replies['ProjectionPage']> {
    const selected = projections.filter(({ name }) => names?.includes(name) ?? true);
    await this.ledger.getFeatureState(ProjectionRunner).rebuild(selected);
    return this.list();
  }
}
