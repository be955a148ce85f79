import type { UncommittedEvent } from '../../domain/events/uncommitted-event.js';
import { getPolicyOutcome } from '../../domain/policies/outcome.js';
import { getProposalId } from '../../domain/proposals/proposal-state.js';
import type { Receipt } from '../../domain/record/record.js';
import { createOptionalSubject } from '../../domain/record/subjects.js';
import type { RecordRepository } from '../../infrastructure/log/record-repository.js';
import type { AppendReceipt } from '../ledger/append-transaction.js';

/** Adds the policy outcome to each proposal's receipt. For a duplicate, it is rebuilt from the stored records. */
export async function withPolicyOutcomes(
  receipts: AppendReceipt[],
  events: readonly UncommittedEvent[],
  records: RecordRepository,
): Promise<Receipt[]> {
  const retriedProposals = events.map((event, index) =>
    event.type === 'proposal.made' && receipts[index]?.duplicate ? event.outline.proposal : undefined,
  );
  const subjects = retriedProposals.flatMap((proposal) => createOptionalSubject('proposal', proposal) ?? []);
  const storedRecords = await records.findBySubjects(subjects, { dataTypes: ['gate.blocked'] });
  const recordsByProposal = Map.groupBy(storedRecords, getProposalId);
  return receipts.map(({ derivedRecords, ...receipt }, index) => ({
    ...receipt,
    policy: getPolicyOutcome(derivedRecords ?? recordsByProposal.get(retriedProposals[index]) ?? []),
  }));
}
