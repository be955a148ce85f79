import { Controller, Get } from '@nestjs/common';
import { overviewSources, readOverview } from '../../../projections/console/queries.js';
import type { Replies } from '../../domain/replies.js';
import { Endpoint } from '../../infrastructure/http/endpoint.js';
import { ProjectionReader } from '../projections/projection-reader.service.js';

@Controller('v1/overview')
export class OverviewController {
  constructor(private readonly reader: ProjectionReader) {}

  @Get()
  @Endpoint('Count the items that need attention, and the activity of the last 30 days', { reply: 'Overview' })
  read(): Promise<Replies['Overview']> {
    return this.reader.read(overviewSources, readOverview);
  }
}
