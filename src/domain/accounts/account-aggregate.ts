import { defineLastSeqAggregate } from '../ledger/aggregate.js';

export const accountAggregate = defineLastSeqAggregate('account');
