import { Body, Controller, Get, Post } from '@nestjs/common';
import { IsOptional } from 'class-validator';
import { readPauseStatus } from '../../../projections/audit/queries.js';
import type { Principal } from '../../domain/access/roles.js';
import { LedgerError } from '../../domain/errors.js';
import { createSystemEvent } from '../../domain/events/uncommitted-event.js';
import { PauseFields } from '../../domain/proposals/events.js';
import type { Replies } from '../../domain/replies.js';
import { quoteForMessage } from '../../domain/text.js';
import { Description, IsWholeNumber } from '../../domain/validation/constraints.js';
import { CurrentPrincipal, Endpoint, READ_OR_WRITE } from '../../infrastructure/http/endpoint.js';
import { LedgerRuntime } from '../ledger/ledger-runtime.js';
import { pauseAggregate } from './proposal.handler.js';

class ResumeDto extends PauseFields {
  @IsOptional() @IsWholeNumber() @Description('The `seq` of the pause that you read') seen?: number;
}

@Controller('v1')
export class PauseController {
  constructor(private readonly ledger: LedgerRuntime) {}

  @Get('pause')
  @Endpoint('Read whether claims are paused', { roles: READ_OR_WRITE, reply: 'PauseStatus' })
  read(): Promise<Replies['PauseStatus']> {
    return readPauseStatus(this.ledger.records);
  }

  @Post('pause')
  @Endpoint('Refuse all claims, on every instance', { roles: ['approver'], reply: 'PauseStatus' })
  pause(@CurrentPrincipal() principal: Principal, @Body() body: PauseFields): Promise<Replies['PauseStatus']> {
    return this.setPaused(principal, true, body);
  }

  @Post('resume')
  @Endpoint('Allow claims again', { roles: ['admin'], reply: 'PauseStatus' })
  resume(@CurrentPrincipal() principal: Principal, @Body() body: ResumeDto): Promise<Replies['PauseStatus']> {
    return this.setPaused(principal, false, body);
  }

  private async setPaused(
    principal: Principal,
    isPaused: boolean,
    { reason, seen = Infinity }: ResumeDto,
  ): Promise<Replies['PauseStatus']> {
    const event = createSystemEvent(
      isPaused ? 'claims.paused' : 'claims.resumed',
      { reason },
      { source: principal.name },
    );
    await this.ledger.execute(principal, (stateReader) => {
      const state = stateReader.getState(pauseAggregate, '');
      if ((state?.isPaused ?? false) === isPaused) return [];
      if (state && state.seq > seen) {
        const detail = `${quoteForMessage(state.by)} has made a newer pause, at seq ${state.seq}. Read it before you resume.`;
        throw new LedgerError('changed-since-read', detail, { field: 'seen' });
      }
      return [event];
    });
    return this.read();
  }
}
