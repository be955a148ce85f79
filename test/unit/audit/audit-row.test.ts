import { describe, expect, test } from 'vitest';
import { buildAuditRows } from '../../../src/domain/audit/row-builder.js';
import { evolveProposal } from '../../../src/domain/proposals/evolve-proposal.js';
import { createRecords } from '../create-records.js';

const defineEvent =
  (type, defaults = {}) =>
  (outline = {}, data = {}) => ({ type, outline: { proposal: 'p', ...defaults, ...outline }, data });
const createProposal = defineEvent('proposal.made', { action: 'refund' });
const createReview = defineEvent('proposal.reviewed', { score: 5, outOf: 5, hadViolations: false });
const createPass = defineEvent('gate.passed', { gate: 'limit' });
const createBlock = defineEvent('gate.blocked', { gate: 'limit' });
const createApproval = defineEvent('decision.made', { decision: 'approve', by: 'lead' });
const createRejection = defineEvent('decision.made', { decision: 'reject', by: 'lead' });
const createExecution = defineEvent('resolution.executed');
const createFailure = defineEvent('resolution.failed');

const foldState = (...events) => createRecords(...events).reduce(evolveProposal, undefined);
const buildRow = (...events) => buildAuditRows(createRecords(...events), [])[0];

describe('the proposal state', () => {
  test('is undefined until a record starts the row', () => {
    expect(foldState(createApproval(), createExecution())).toBeUndefined();
  });

  test('lists the required checks that have not been recorded', () => {
    const proposal = createProposal({ requires: ['review', 'gate'] });
    expect(foldState(proposal, createReview()).missingChecks).toEqual(['gate']);
    expect(foldState(proposal, createReview(), createBlock()).missingChecks).toEqual([]);
  });

  test("keeps a rule's block when a caller passes a gate of the same name", () => {
    const listGaps = (block) =>
      foldState(createProposal(), block, createPass(), createApproval(), createExecution()).gaps;
    expect(listGaps(createBlock())).toEqual([]);
    expect(listGaps(createBlock({ policySeq: 2 }))).toEqual(['executed_despite_block']);
  });

  test('flags a late approval by the proposer as late and as self-approved', () => {
    const { gaps } = foldState(createProposal(), createExecution(), createApproval({ by: ' AGENT' }));
    expect(gaps).toEqual(['approval_recorded_after_execution', 'self_approved']);
  });

  test("does not flag a rule's approval as self-approved", () => {
    expect(foldState(createProposal(), createApproval({ by: 'agent', rule: 'small' }), createExecution()).gaps).toEqual(
      [],
    );
  });

  test('stops being a drill after an execution that is not part of the drill', () => {
    expect(foldState(createProposal({ drill: true }), createExecution({ drill: true })).drill).toBe(true);
    expect(foldState(createProposal({ drill: true }), createExecution()).drill).toBeUndefined();
  });
});

describe('an audit row', () => {
  test('separates the checks and decisions before the execution from those after it', () => {
    const row = buildRow(
      createProposal(),
      createPass(),
      createApproval(),
      createExecution(),
      createBlock(),
      createRejection(),
    );
    expect(row).toMatchObject({
      status: 'executed',
      gaps: [],
      checked: { gates: [{ verdict: 'passed' }] },
      checkedAfterwards: { gates: [{ verdict: 'blocked' }] },
      released: { decision: 'approve' },
      decisions: [{ decision: 'approve' }, { decision: 'reject' }],
    });
  });

  test('shows the first successful execution, or else the last failed attempt', () => {
    expect(buildRow(createProposal(), createFailure(), createExecution(), createExecution()).executed).toMatchObject({
      seq: 3,
      outcome: 'executed',
    });
    expect(buildRow(createProposal(), createFailure(), createFailure()).executed).toMatchObject({
      seq: 3,
      outcome: 'failed',
    });
  });

  test('keeps its status, gaps and note when the data of its records is erased', () => {
    const events = [
      createProposal({}, { summary: 'Private' }),
      createReview({ score: 2, hadViolations: true }, { violations: ['Private'] }),
      createExecution(),
    ];
    const expected = {
      status: 'executed',
      gaps: ['executed_without_approval', 'executed_despite_violations'],
      note: 'RESOLUTION EXECUTED. Reviewer score 2/5. Human decision: none. Gaps: executed_without_approval, executed_despite_violations.',
    };
    expect(buildRow(...events)).toMatchObject({ ...expected, proposed: { summary: 'Private' } });
    expect(buildRow(...events.map((event) => ({ ...event, data: undefined, datasalt: undefined })))).toMatchObject({
      ...expected,
      proposed: { summary: null, erased: true },
      checked: { violations: null },
    });
  });

  test('is built for each proposal, and for each execution without one', () => {
    const unproposed = createExecution({ proposal: undefined, action: 'refund' });
    const records = createRecords(
      createProposal(),
      createProposal({ proposal: 'q' }),
      unproposed,
      createRejection(),
      unproposed,
    );
    expect(buildAuditRows(records, [])).toMatchObject([
      { proposal: 'p', status: 'rejected' },
      { proposal: 'q', status: 'pending' },
      { proposal: null, seq: 3, gaps: ['executed_without_proposal'] },
      { proposal: null, seq: 5, gaps: ['executed_without_proposal'] },
    ]);
  });
});
