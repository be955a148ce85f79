import { Body, Controller, Get, Post, Query } from '@nestjs/common';
import { IsBoolean, IsIn, IsOptional } from 'class-validator';
import type { DeadLetterFilter } from '../../../projections/deliveries/dead-letters.js';
import { outboxProjection } from '../../../projections/deliveries/projection.js';
import { listDeadLetters, listPendingDeliveries } from '../../../projections/deliveries/queries.js';
import type { Principal } from '../../domain/access/roles.js';
import { TOPICS, type Topic } from '../../domain/deliveries/events.js';
import { LedgerError } from '../../domain/errors.js';
import type { Replies } from '../../domain/replies.js';
import { Description, IsIdentifier, IsWholeNumber } from '../../domain/validation/constraints.js';
import { CurrentPrincipal, Endpoint } from '../../infrastructure/http/endpoint.js';
import { PageQuery } from '../../infrastructure/http/query.js';
import { ProjectionReader } from '../projections/projection-reader.service.js';
import { DeadLetterService } from './dead-letter.service.js';

class DeliveryQuery extends PageQuery {
  @IsOptional() @IsIdentifier() target?: string;
}

class DeadLetterRequest {
  @IsOptional() @IsWholeNumber() @Description('The seq of the event that caused the delivery') seq?: number;
  @IsOptional()
  @IsBoolean()
  @Description('Set instead of `seq`, to select the dead letters of all events')
  all?: boolean;
  @IsOptional() @IsIdentifier() target?: string;
  @IsOptional() @IsIn(TOPICS) topic?: Topic;
}

@Controller('v1/deliveries')
export class DeliveriesController {
  constructor(
    private readonly reader: ProjectionReader,
    private readonly deadLetters: DeadLetterService,
  ) {}

  @Get()
  @Endpoint('List the pending note and webhook deliveries', { reply: 'DeliveryPage' })
  list(@Query() { target, page }: DeliveryQuery): Promise<Replies['DeliveryPage']> {
    return this.reader.read(outboxProjection, (context) => listPendingDeliveries(context, target, page));
  }

  @Get('dead-letters')
  @Endpoint('List the deliveries that are no longer retried', { reply: 'DeadLetterPage' })
  listDeadLetters(@Query() { target, page }: DeliveryQuery): Promise<Replies['DeadLetterPage']> {
    return this.reader.read(outboxProjection, (context) => listDeadLetters(context, target, page));
  }

  @Post('dead-letters/resend')
  @Endpoint('Return dead letters to the outbox', { roles: ['admin'], reply: 'ResendResult' })
  resend(@CurrentPrincipal() principal: Principal, @Body() body: DeadLetterRequest): Promise<Replies['ResendResult']> {
    return this.deadLetters.resend(principal, parseFilter(body));
  }

  @Post('dead-letters/discard')
  @Endpoint('Remove dead letters without sending them', { roles: ['admin'], reply: 'DiscardResult' })
  discard(
    @CurrentPrincipal() principal: Principal,
    @Body() body: DeadLetterRequest,
  ): Promise<Replies['DiscardResult']> {
    return this.deadLetters.discard(principal, parseFilter(body));
  }
}

/** `all` must be explicit, so that a request whose `seq` is missing by mistake selects nothing. */
function parseFilter({ seq, all = false, target, topic }: DeadLetterRequest): DeadLetterFilter {
  if (all === (seq !== undefined))
    throw new LedgerError('invalid-request', 'Set either seq or "all": true, but not both.', { field: 'seq' });
  return { cause: seq, target, topic };
}
