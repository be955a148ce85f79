import { beforeAll, describe, expect, test } from 'vitest';
import { EXECUTED_NOTE, openRefundLedger, openWebhookReceiver } from '../../api/deliveries/fixtures.js';
import { createRefundCrm } from '../../support/crm.js';
import { openScopedLedger } from '../../support/scoped-ledger.js';

async function runDrill(ledger, ...args) {
  const { code, json } = await ledger.runCli(['drill', ...args, '--json']);
  return { code, lastStep: json.steps.at(-1) };
}

const createFailedResult = (step, detail) => ({
  code: 1,
  lastStep: { step, ok: false, detail: expect.stringMatching(detail) },
});

describe('a drill', { concurrent: true }, () => {
  test('exercises every step, writes to no CRM record, and is excluded from lists and counts', async () => {
    using receiver = await openWebhookReceiver();
    const crm = await createRefundCrm({ webhooks: [receiver.toTarget(['note', 'approval', 'gap'])] });
    await using ledger = await openScopedLedger(crm.env);
    const listUnexercisedPaths = async () =>
      (await ledger.read('/v1/coverage')).items
        .filter(({ exercised }) => exercised === 'never')
        .map(({ path, name }) => `${path} ${name}`.trim());
    expect(await listUnexercisedPaths()).toEqual(
      expect.arrayContaining(['a person approves', 'gate passes extension-limit', 'note is delivered to crm']),
    );

    expect(await runDrill(ledger, 'nimbus', '--action', 'extend_access', '--arguments', '{"days":3}')).toMatchObject({
      code: 0,
      lastStep: { step: 'note', detail: expect.stringContaining('crm: rehearsed') },
    });
    expect(await runDrill(ledger, 'nimbus')).toMatchObject({ code: 0 });
    expect(await crm.readNotes()).toEqual({});
    for (const path of ['/v1/audit', '/v1/gates', '/v1/approvals'])
      expect(await ledger.listAll(path), path).toEqual([]);
    const drillMessage = { type: 'drill', data: { account: null } };
    expect(receiver.requests).toMatchObject([drillMessage, drillMessage]);
    expect((await ledger.listAll('/v1/keys')).filter(({ revokedTime }) => !revokedTime)).toHaveLength(1);

    const unexercisedPaths = await listUnexercisedPaths();
    expect(unexercisedPaths).not.toContain('a person approves');
    expect(unexercisedPaths).toContain('gate blocks extension-limit');
    expect(unexercisedPaths).toContain('rule approves small-refund');
    expect(await ledger.runCli(['coverage'])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/Never exercised[^]*a person rejects[^]*only in a drill/),
    });
  });

  test('meets required checks and several approvers with temporary keys, and fails while claims are paused', async () => {
    const wire = {
      requires: ['review', 'gate'],
      approvers: [{ count: 2, groups: ['finance'] }, { groups: ['legal'] }],
    };
    await using ledger = await openRefundLedger({ policies: { wire } });
    expect(await runDrill(ledger, 'nimbus', '--action', 'wire')).toMatchObject({ code: 0 });
    expect(await ledger.listAll('/v1/audit?drill=true')).toMatchObject([
      {
        gaps: [],
        claims: [{ by: 'admin' }],
        approvedBy: ['gatebook-drill', 'gatebook-drill-2'],
        checked: { by: 'gatebook-drill' },
      },
    ]);
    expect((await ledger.listAll('/v1/keys')).filter(({ revokedTime }) => !revokedTime)).toHaveLength(1);
    await ledger.post('/v1/pause', {});
    expect(await runDrill(ledger, 'nimbus')).toEqual(createFailedResult('execution', /Claims are paused/));
  });

  test('fails at the note step if no target receives notes', async () => {
    await using ledger = await openRefundLedger({ note: undefined });
    expect(await runDrill(ledger, 'nimbus')).toEqual(createFailedResult('note', /No note reaches any account/));
  });
});

describe('a drill with a reserved CRM record', () => {
  let ledger;

  beforeAll(async () => {
    const policies = { upgrade: { rules: [{ name: 'r', check: 'facts.tier == 1' }] } };
    ledger = await openRefundLedger({ drill: { record: '90' }, policies });
    return () => ledger.stop();
  });

  test('writes its note only to that record', async () => {
    expect((await runDrill(ledger, 'nimbus')).lastStep.detail).toBe('crm: delivered');
    expect(await ledger.crm.readNotes()).toEqual({ 90: `DRILL. ${EXECUTED_NOTE}` });
  });

  test('fails at the lookup step if no account matches', async () => {
    expect(await runDrill(ledger, 'nobody')).toEqual(createFailedResult('lookup', /No account matches/));
  });

  test('fails at the proposal step if a rule cannot be evaluated', async () => {
    expect(await runDrill(ledger, 'nimbus', '--action', 'upgrade')).toEqual(
      createFailedResult('proposal', /facts.tier is missing/),
    );
  });

  test('fails at the note step if the statement changes no row', async () => {
    await ledger.crm.sql('delete from deals where id = 90');
    expect(await runDrill(ledger, 'nimbus')).toEqual(createFailedResult('note', /0 rows/));
  });
});
