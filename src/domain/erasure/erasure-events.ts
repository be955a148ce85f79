import { createSystemEvent, type UncommittedEvent } from '../events/uncommitted-event.js';

const MAX_SEQS_PER_EVENT = 10_000;

export interface ErasureFields {
  reason: string;
  account?: string;
  retainedIn?: string[];
}

/** Creates the `data.erased` events that list `seqs`. Returns no event if `seqs` is empty. */
export function createErasureEvents(
  seqs: readonly number[],
  { reason, account, retainedIn }: ErasureFields,
): UncommittedEvent[] {
  return Array.from({ length: Math.ceil(seqs.length / MAX_SEQS_PER_EVENT) }, (_, index) => {
    const batch = seqs.slice(index * MAX_SEQS_PER_EVENT, (index + 1) * MAX_SEQS_PER_EVENT);
    return createSystemEvent('data.erased', { reason, retainedIn, seqs: batch }, { account });
  });
}
