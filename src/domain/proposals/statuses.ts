export const PROPOSAL_STATUSES = [
  'pending',
  'escalated',
  'approved',
  'rejected',
  'withdrawn',
  'superseded',
  'expired',
  'executing',
  'outcome_unknown',
  'executed',
  'failed',
] as const;
export type ProposalStatus = (typeof PROPOSAL_STATUSES)[number];

/** The statuses in which a proposal is waiting for a decision. */
export const OPEN_STATUSES: readonly ProposalStatus[] = ['pending', 'escalated'];
export const isOpenStatus = (status: ProposalStatus): boolean => OPEN_STATUSES.includes(status);

/** A gap is a way in which an execution deviated from the approval process. Rows list their gaps in this order. */
export const GAP_DESCRIPTIONS = {
  executed_without_proposal: 'It was carried out although nobody proposed it.',
  executed_without_approval: 'It was carried out although nobody approved it.',
  approval_recorded_after_execution: 'The approval was recorded only after it was carried out.',
  executed_after_rejection: 'It was carried out after it had been rejected or withdrawn.',
  executed_after_expiry: 'It was carried out after its approval had expired.',
  executed_after_superseded: 'It was carried out after another proposal had replaced it.',
  executed_while_paused: 'It was carried out while claims were paused.',
  executed_despite_claim:
    'It was carried out while another attempt held the claim, and that one may have taken effect too.',
  executed_despite_block: 'It was carried out although a gate had not passed it.',
  executed_despite_violations: 'It was carried out although the review found violations.',
  executed_without_check: 'It was carried out without the check that its policy requires.',
  executed_differently: 'What was carried out differs from what was proposed.',
  executed_twice: 'It was carried out more than once.',
  executed_on_other_account: 'It was carried out on another account than the one proposed.',
  self_approved: 'Whoever proposed it also approved it.',
} as const;

export type Gap = keyof typeof GAP_DESCRIPTIONS;
export const GAPS = Object.keys(GAP_DESCRIPTIONS) as Gap[];
