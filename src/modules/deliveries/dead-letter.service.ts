import { Injectable } from '@nestjs/common';
import {
  summarizeDeadLetters,
  type DeadLetterFilter,
  type DeadLetterSummary,
} from '../../../projections/deliveries/dead-letters.js';
import { outboxProjection } from '../../../projections/deliveries/projection.js';
import { assertTargetExists } from '../../../projections/deliveries/queries.js';
import type { Principal } from '../../domain/access/roles.js';
import type { DeadLetterSelection } from '../../domain/deliveries/events.js';
import { createSystemEvent } from '../../domain/events/uncommitted-event.js';
import { computeSha256 } from '../../domain/proof/hashing.js';
import type { Replies } from '../../domain/replies.js';
import { LedgerRuntime } from '../ledger/ledger-runtime.js';
import { ProjectionReader } from '../projections/projection-reader.service.js';

/** Resends and discards dead letters. One event records a request, however many dead letters it selects. */
@Injectable()
export class DeadLetterService {
  constructor(
    private readonly ledger: LedgerRuntime,
    private readonly reader: ProjectionReader,
  ) {}

  async resend(principal: Principal, filter: DeadLetterFilter): Promise<Replies['ResendResult']> {
    const { totalCount, resendableCount, resendThrough: through } = await this.readSummary(filter);
    const isRecorded = through !== null && (await this.record(principal, 'deliveries.resent', { ...filter, through }));
    return { resent: isRecorded ? resendableCount : 0, superseded: totalCount - resendableCount };
  }

  async discard(principal: Principal, filter: DeadLetterFilter): Promise<Replies['DiscardResult']> {
    const { totalCount, through } = await this.readSummary(filter);
    const isRecorded =
      through !== null && (await this.record(principal, 'deliveries.discarded', { ...filter, through }));
    return { discarded: isRecorded ? totalCount : 0 };
  }

  private readSummary(filter: DeadLetterFilter): Promise<DeadLetterSummary> {
    return this.reader.read(outboxProjection, async (context) => {
      await assertTargetExists(context, filter.target);
      return summarizeDeadLetters(context, filter);
    });
  }

  /** The event id is derived from `selection`. Returns false if a parallel request has recorded the same event. */
  private async record(
    principal: Principal,
    type: 'deliveries.resent' | 'deliveries.discarded',
    selection: DeadLetterSelection,
  ): Promise<boolean> {
    const { cause, topic, target, through } = selection;
    const id = computeSha256(JSON.stringify([type, cause, topic, target, through]));
    const [receipt] = await this.ledger.append(principal, [createSystemEvent(type, selection, { id })]);
    return !receipt?.duplicate;
  }
}
