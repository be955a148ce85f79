import { expect, test } from 'vitest';
import { Policy } from '../../../src/domain/policies/policy.js';

const input = {
  action: 'refund',
  arguments: { amount: 100 },
  facts: {},
  account: 'nimbus',
  proposer: 'agent',
  now: new Date('2026-08-24'),
};
const evaluatePolicy = (actions, overrides = {}) =>
  new Policy(actions).getRules('refund').evaluate({ ...input, ...overrides });
const approve = [{ name: 'small', when: 'arguments.amount <= 100' }];

test('an approval rule approves only if its condition is true', () => {
  expect(evaluatePolicy({ refund: { approve } }).approvedBy).toBe('small');
  expect(evaluatePolicy({ refund: { approve } }, { arguments: { amount: 101 } })).toEqual({
    verdicts: [],
    requirements: [],
  });
});

test('an approval rule that cannot be evaluated blocks the proposal', () => {
  expect(evaluatePolicy({ refund: { approve } }, { arguments: undefined })).toEqual({
    verdicts: [{ rule: 'small', reason: 'The rule could not be decided: arguments.amount is missing.', isError: true }],
    requirements: [],
  });
});

test('an approval rule does not approve a proposal that is blocked or requires a check', () => {
  expect(
    evaluatePolicy({ refund: { approve }, '*': { rules: [{ name: 'no', check: 'false' }] } }).approvedBy,
  ).toBeUndefined();
  expect(evaluatePolicy({ refund: { approve }, '*': { requires: ['review'] } }).approvedBy).toBeUndefined();
});

test('an action named like a property of Object.prototype has no policy', () => {
  expect(new Policy({}).getRules('constructor')).toBeUndefined();
});
