import { evolveProposal } from '../../domain/proposals/evolve-proposal.js';
import { proposalAggregate } from '../../domain/proposals/proposal-aggregate.js';
import { isResolution } from '../../domain/proposals/proposal-state.js';
import { isOpenStatus } from '../../domain/proposals/statuses.js';
import type { AppendHandler } from '../ledger/append-handler.js';

/** Stores in the outline what a decision or an outcome did to its proposal, so that deliveries need no state. */
export const effectHandler: AppendHandler = {
  validateEvent(event, context) {
    const id = event.type === 'decision.made' || isResolution(event) ? event.outline.proposal : undefined;
    const state = id === undefined ? undefined : context.stateReader.getState(proposalAggregate, id)?.state;
    const next = state && evolveProposal(state, context.previewRecord());
    if (!next) return;
    const { flags } = context;
    const isConfirmation =
      event.type === 'resolution.executed' &&
      state.outcome === 'executed' &&
      !next.gaps.includes('executed_twice') &&
      next.gaps.length === state.gaps.length;
    if (next === state || isConfirmation) flags.noEffect = true;
    else if (event.type === 'resolution.executed' && next.gaps.length > 0) flags.hadGaps = true;
    else if (event.type === 'decision.made' && event.outline.decision === 'approve' && isOpenStatus(next.phase))
      flags.incomplete = true;
  },
};
