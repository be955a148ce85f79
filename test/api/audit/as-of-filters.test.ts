import { beforeAll, expect, test, vi } from 'vitest';
import { GAPS, PROPOSAL_STATUSES } from '../../../src/domain/proposals/statuses.js';
import { writeTempFile } from '../../support/cli.js';
import * as events from '../../support/events.js';
import { useSharedLedger } from '../../support/ledger.js';
import { appendRandomHistory, pickUnerasableFields } from '../../support/random-history.js';

const ledger = useSharedLedger(() => ({
  GATEBOOK_CONFIG: writeTempFile(
    'gatebook.yaml',
    'policies:\n  transfer:\n    requires: [review]\n  quick:\n    expires: 0.001s\n',
  ),
}));

/** The complete audit list at several points of the history, each with the `seq` of the last record. */
const snapshots = [];

/** Appends proposals that have every status and every gap, which a random history does not guarantee. */
async function appendEveryStatusAndGap() {
  const proposalIds = [
    ...PROPOSAL_STATUSES.filter((status) => status !== 'expired'),
    'late-approval',
    'violations',
    'paused',
    'contested',
  ];
  await ledger.append(
    events.createAccountEvent('nimbus'),
    events.createAccountEvent('other'),
    ...proposalIds.map((id) => events.createProposalEvent(id, 'nimbus')),
    events.createEscalateEvent('escalated'),
    events.createApproveEvent('approved'),
    events.createRejectEvent('rejected'),
    events.createWithdrawEvent('withdrawn'),
    events.createFailureEvent('failed'),
    events.createExecutionEvent('executed'),
    events.createExecutionEvent('executed', { arguments: { amount: 1 } }, { account: 'other' }),
    events.createExecutionEvent('late-approval'),
    events.createApproveEvent('late-approval', { by: 'admin' }),
    events.createReviewEvent('violations', { violations: ['v'] }),
    events.createBlockEvent('violations'),
    events.createRejectEvent('violations'),
    events.createExecutionEvent('violations'),
    events.createProposalEvent('unreviewed', 'nimbus', { action: 'transfer' }),
    events.createExecutionEvent('unreviewed'),
    events.createExecutionEvent(undefined, { action: 'refund' }, { account: 'nimbus' }),
    events.createApproveEvent('executing'),
    events.createFailureEvent('contested', { uncertain: true }),
    events.createExecutionEvent('contested', { ofClaim: 'other' }),
    events.createFailureEvent('outcome_unknown', { uncertain: true }),
    events.createProposalEvent('replaced', 'nimbus', { supersedes: 'superseded' }),
    events.createProposalEvent('replacement', 'nimbus', { supersedes: 'replaced' }),
    events.createExecutionEvent('replaced'),
    ...['expired', 'too-late'].flatMap((id) => [
      events.createProposalEvent(id, 'nimbus', { action: 'quick' }),
      events.createApproveEvent(id),
    ]),
  );
  await ledger.post('/v1/proposals/executing/claim', {});
  await vi.waitFor(async () => expect(await ledger.listAll('/v1/audit?status=expired')).toHaveLength(2), 10_000);
  await ledger.post('/v1/pause', {});
  await ledger.append(events.createExecutionEvent('paused'), events.createExecutionEvent('too-late'));
  await ledger.post('/v1/resume', {});
}

beforeAll(async () => {
  await appendEveryStatusAndGap();
  await appendRandomHistory(ledger, 4, 300, async (getRandom) => {
    if (getRandom(60) !== 0) return;
    const seq = (await ledger.getSize()) - 1;
    snapshots.push({ seq, rows: (await ledger.listAll('/v1/audit')).map(pickUnerasableFields) });
  });
  expect(snapshots.length).toBeGreaterThan(2);
});

const listRowsAsOf = async (seq, filter) =>
  (await ledger.listAll(`/v1/audit?asOf=${seq}&${filter}`, 3)).map(pickUnerasableFields);

test.each(PROPOSAL_STATUSES)(
  'asOf with status=%s returns the rows that had that status at that seq',
  async (status) => {
    for (const { seq, rows } of snapshots) {
      const expectedRows = rows.filter((row) => row.status === status);
      expect(expectedRows).not.toEqual([]);
      expect(await listRowsAsOf(seq, `status=${status}`)).toEqual(expectedRows);
    }
  },
);

test.each(GAPS)('asOf with gap=%s returns the rows that had that gap at that seq', async (gap) => {
  for (const { seq, rows } of snapshots) {
    const expectedRows = rows.filter((row) => row.gaps.includes(gap)).toReversed();
    expect(expectedRows).not.toEqual([]);
    expect(await listRowsAsOf(seq, `gap=${gap}&order=desc`)).toEqual(expectedRows);
  }
});
