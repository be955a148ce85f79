import { Body, Controller, Post, Query } from '@nestjs/common';
import { IsOptional } from 'class-validator';
import type { Principal } from '../../domain/access/roles.js';
import { LedgerError } from '../../domain/errors.js';
import { Description, IsIdentifier } from '../../domain/validation/constraints.js';
import { CurrentPrincipal, Endpoint } from '../../infrastructure/http/endpoint.js';
import { IngestionService } from './ingestion.service.js';

class HookQuery {
  @IsOptional() @IsIdentifier() @Description('The account that the session works on') account?: string;
}

@Controller('hooks')
export class HooksController {
  constructor(private readonly ingestion: IngestionService) {}

  /** The response body is empty, because Claude Code would interpret any JSON as instructions. */
  @Post('claude-code')
  @Endpoint("Record the tool calls and denials of Claude Code's hooks", {
    roles: ['writer'],
    body: 'hook',
  })
  async receive(
    @CurrentPrincipal() principal: Principal,
    @Query() { account }: HookQuery,
    @Body() body: Uint8Array | undefined,
  ): Promise<void> {
    const { first } = await this.ingestion.ingest({ source: 'claude-code', principal, account, body });
    if (first) throw new LedgerError(first.code, first.detail, { field: first.field });
  }
}
