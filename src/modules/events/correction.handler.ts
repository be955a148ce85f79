import { requireRole, type Role } from '../../domain/access/roles.js';
import { LedgerError } from '../../domain/errors.js';
import { getEventDefinition } from '../../domain/events/catalog.js';
import { referenceAggregate } from '../../domain/events/corrections.js';
import type { LedgerRecord } from '../../domain/record/record.js';
import { requireRecord, type AppendHandler } from '../ledger/append-handler.js';

/** Limits chains of corrections, because each level adds a query to every read of the original event. */
const MAX_CORRECTION_DEPTH = 10;

export const correctionHandler: AppendHandler = {
  aggregates: [referenceAggregate],

  validateEvent(event, context) {
    if (event.type !== 'event.corrected') return;
    const original = requireRecord(context.stateReader, 'data.seq', event.outline.seq);
    const role = getCorrectionRole(original);
    requireRole(context.principal, [role], `Correcting a ${original.type}`);
    const depth = (original.outline.depth ?? 0) + 1;
    if (depth > MAX_CORRECTION_DEPTH) {
      const detail = `Correction depth exceeds ${MAX_CORRECTION_DEPTH}. Correct the original.`;
      throw new LedgerError('invalid-event', detail, { field: 'data.seq' });
    }
    Object.assign(context.flags, { role, depth });
    context.inheritAccount(original.account);
  },
};

/** Returns the role that is required to correct a record. Throws if the record's type cannot be corrected. */
function getCorrectionRole({ type, outline }: LedgerRecord): Role {
  if (type === 'decision.made' && !outline.relayed) return 'approver';
  const role = outline.role ?? getEventDefinition(type).role;
  if (role !== 'service' && role !== 'original') return role;
  throw new LedgerError('reserved-type', `A ${type} record cannot be corrected.`, { field: 'data.seq' });
}
