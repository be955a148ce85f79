import { createProposalEvent } from '../../support/events.js';

export const formatPolicy = (limit) => `policies:
  refund:
    rules:
      - { name: limit, check: arguments.amount <= ${limit}, reason: Over the limit }
      - { name: used, check: facts.used <= 50 }
    approve:
      - { name: small, when: arguments.amount <= 10 }
`;

export const createRefundProposal = (id, amount, account = 'a') =>
  createProposalEvent(id, account, { arguments: { amount } }, { id });
