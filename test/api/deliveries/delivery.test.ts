import { resolve } from 'node:path';
import { beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { runCli, writeTempFile } from '../../support/cli.js';
import { createQueryConfig, createRefundCrm } from '../../support/crm.js';
import {
  createAccountEvent,
  createApproveEvent,
  createExecutionEvent,
  createProposalEvent,
  createReleaseEvent,
  createReviewEvent,
} from '../../support/events.js';
import { openScopedLedger, openSecondInstance, startAndStopLedger } from '../../support/scoped-ledger.js';
import { EXECUTED_NOTE, openRefundLedger, openWebhookReceiver } from './fixtures.js';

const createExecutedProposalEvents = (proposal, account) => [
  createProposalEvent(proposal, account),
  createReviewEvent(proposal),
  createApproveEvent(proposal),
  createExecutionEvent(proposal),
];
const waitUntilPasses = (assertion) => vi.waitFor(assertion, { timeout: 20_000, interval: 50 });
const listPendingDeliveries = (ledger) => ledger.listAll('/v1/deliveries');
const waitForEmptyOutbox = (ledger) =>
  waitUntilPasses(async () => expect(await listPendingDeliveries(ledger)).toEqual([]));
const getDeliveries = async (ledger, proposal) => (await ledger.read(`/v1/proposals/${proposal}`)).deliveries;

describe('the note of an execution', () => {
  let ledger, receiver;
  const getCrmDelivery = async (proposal) =>
    (await getDeliveries(ledger, proposal)).find(({ target }) => target === 'crm');

  beforeAll(async () => {
    receiver = await openWebhookReceiver();
    ledger = await openRefundLedger({
      note: createQueryConfig('update deals set note = {{note}} where id = {{account}} or value = {{account}}'),
      webhooks: [receiver.toTarget(['note'])],
    });
    // The statement now matches 34 deals for the account 1000.
    await ledger.crm.sql('update deals set value = 1000 where id >= 57');
    return () => ledger.stop().then(receiver[Symbol.dispose]);
  });
  beforeEach(() => ledger.crm.sql('update deals set note = null'));

  test('contains no free text, and its webhook payload has only scalar values', async () => {
    const freeText = 'He said "prose", \'twice\'\nand left \\';
    await ledger.append(
      createProposalEvent('p', '57', { summary: freeText, arguments: { prose: freeText } }),
      createReviewEvent('p', { reviewer: freeText }),
      createApproveEvent('p', { option: freeText, comment: freeText }),
      createExecutionEvent('p', { result: freeText }),
    );
    await waitForEmptyOutbox(ledger);
    expect(await ledger.crm.readNotes()).toEqual({ 57: EXECUTED_NOTE });
    expect(receiver.requests).toMatchObject([
      { type: 'note', data: { account: '57', proposal: 'p', decidedBy: 'lead', gaps: '', note: EXECUTED_NOTE } },
    ]);
    expect(JSON.stringify(receiver.requests)).not.toContain('prose');
    expect(Object.values(receiver.requests[0].data).filter((value) => value && typeof value === 'object')).toEqual([]);
    const outcomes = (await getDeliveries(ledger, 'p')).map(({ target, outcome }) => `${target} ${outcome}`);
    expect(outcomes.toSorted()).toEqual(['crm delivered', 'hook delivered']);

    const { body } = await ledger.post('/v1/events', createProposalEvent('q', '57', { action: freeText }));
    expect(body.field).toBe('data.action');
  });

  test.each([
    { account: '404', rowCount: 0 },
    { account: '1000', rowCount: 34 },
  ])('is rolled back and remains pending if the statement changes $rowCount rows', async ({ account, rowCount }) => {
    const seqs = await ledger.append(createAccountEvent(account), ...createExecutedProposalEvents(account, account));
    await waitUntilPasses(async () =>
      expect(await getCrmDelivery(account)).toMatchObject({
        outcome: 'failed',
        reason: expect.stringContaining(` ${rowCount} rows`),
      }),
    );
    expect(await ledger.crm.readNotes()).toEqual({});
    expect(await listPendingDeliveries(ledger)).toContainEqual(
      expect.objectContaining({ seq: seqs.at(-1), topic: 'note', target: 'crm' }),
    );
  });

  test('is not blocked by failing notes of another account', async () => {
    await ledger.append(
      createAccountEvent('not-in-crm'),
      ...[1, 2, 3, 4].flatMap((index) => createExecutedProposalEvents(`failing-${index}`, 'not-in-crm')),
      ...createExecutedProposalEvents('succeeding', '57'),
    );
    await waitUntilPasses(async () => expect(await ledger.crm.readNotes()).toEqual({ 57: EXECUTED_NOTE }));
  });
});

describe('webhooks, with two instances', () => {
  let ledger, secondInstance, receiver, slackReceiver;

  beforeAll(async () => {
    const resources = new AsyncDisposableStack();
    const events = ['approval', 'gap', 'release', 'discrepancy'];
    receiver = resources.use(await openWebhookReceiver());
    slackReceiver = resources.use(await openWebhookReceiver());
    const webhooks = [receiver.toTarget(events), { name: 'chat', url: slackReceiver.url, format: 'slack', events }];
    ledger = resources.use(await openRefundLedger({ note: undefined, webhooks }));
    secondInstance = resources.use(await openSecondInstance(ledger));
    return () => resources.disposeAsync();
  });
  beforeEach(() => {
    receiver.requests = [];
    slackReceiver.requests = [];
  });

  test('receive each approval request, gap, release and discrepancy once, also in Slack format', async () => {
    await secondInstance.append(
      createProposalEvent('<!channel>', '57'),
      createProposalEvent('unapproved', '57'),
      createExecutionEvent('unapproved'),
      createReleaseEvent(undefined, { task: 't' }),
      ...createExecutedProposalEvents('approved', '57'),
    );
    await secondInstance.post('/v1/reconciliations/nightly/runs');
    await waitForEmptyOutbox(ledger);
    expect(receiver.requests).toMatchObject([
      { type: 'approval', data: { proposal: '<!channel>' } },
      { type: 'gap', data: { proposal: 'unapproved', gaps: 'executed_without_approval' } },
      { type: 'release', data: { gate: 'policy', task: 't' } },
      { type: 'discrepancy', data: { reconciliation: 'nightly', status: 'incomplete' } },
    ]);
    expect(slackReceiver.requests).toHaveLength(4);
    expect(slackReceiver.requests[0].unsigned.text).toMatch(
      /^Waiting for a decision: refund on 57 "Account 57" \(proposal &lt;!channel&gt;\)\. http:\/\/127\.0\.0\.1:\d+\/proposals\/%3C!channel%3E$/,
    );
  });

  test('receive the gap of an unapproved execution that an agent marks as a drill or backdates', async () => {
    await ledger.append(createAccountEvent('58'));
    const agent = await ledger.createClient('agent', 'writer');
    await agent.append(
      createProposalEvent('drill', '58', { drill: true }),
      createExecutionEvent('drill'),
      createProposalEvent('backdated', '58'),
      createExecutionEvent('backdated', {}, { time: '2020-01-01T00:00:00Z' }),
    );
    await waitForEmptyOutbox(ledger);
    expect(receiver.requests).toMatchObject([
      { type: 'gap', data: { proposal: 'drill' } },
      { type: 'gap', data: { proposal: 'backdated' } },
    ]);
    expect(await ledger.listAll('/v1/audit?gap=any&account=58')).toHaveLength(2);
  });
});

describe('with a service of its own', { concurrent: true }, () => {
  test('a delivery is retried with the same id after a redirect and after SIGKILL, and a rebuild does not repeat it', async () => {
    using receiver = await openWebhookReceiver();
    await using ledger = await openRefundLedger({ note: undefined, webhooks: [receiver.toTarget(['note'])] });
    receiver.status = 307;
    await ledger.append(...createExecutedProposalEvents('p', '57'));
    await waitUntilPasses(async () => expect((await getDeliveries(ledger, 'p'))[0].attempts).toBeGreaterThan(1));
    await ledger.stop('SIGKILL');
    receiver.status = 200;
    await ledger.start();
    await waitForEmptyOutbox(ledger);

    await ledger.runCli(['projections', 'rebuild']);
    await ledger.append(...createExecutedProposalEvents('q', '57'));
    await waitForEmptyOutbox(ledger);
    const acceptedRequests = receiver.requests.filter(({ status }) => status === 200);
    expect(acceptedRequests.map(({ data }) => data.proposal)).toEqual(['p', 'q']);
    expect(new Set(receiver.requests.map(({ id }) => id)).size).toBe(2);
    expect(JSON.stringify([await ledger.read('/v1/export'), ledger.process.output])).not.toMatch(
      /hook-path-is-secret|whsec_/,
    );
    expect((await ledger.runCli(['verify'])).code).toBe(0);
  });

  test("an account's notes are delivered in order, and remain pending while their target is not configured", async () => {
    await using ledger = await openRefundLedger();
    const { crm } = ledger;
    await crm.sql(`alter table deals add constraint rejects_first_note check (note like '%Gaps%')`);
    await ledger.append(
      ...createExecutedProposalEvents('first', '57'),
      createProposalEvent('second', '57'),
      createExecutionEvent('second'),
    );
    await waitUntilPasses(async () => expect(await getDeliveries(ledger, 'first')).toHaveLength(1));

    ledger.env.GATEBOOK_CONFIG = writeTempFile('empty.yaml', '');
    await ledger.restart();
    await crm.sql('alter table deals drop constraint rejects_first_note');
    expect(await crm.readNotes()).toEqual({});
    expect(await listPendingDeliveries(ledger)).toHaveLength(2);

    ledger.env.GATEBOOK_CONFIG = crm.env.GATEBOOK_CONFIG;
    await ledger.restart();
    await waitForEmptyOutbox(ledger);
    expect((await crm.readNotes())[57]).toContain('executed_without_approval');
  });

  test('a target receives neither historical events nor events recorded before it was configured', async () => {
    using receiver = await openWebhookReceiver();
    await using ledger = await openScopedLedger();
    await ledger.append(createAccountEvent('57'), ...createExecutedProposalEvents('before', '57'));
    const webhooks = [receiver.toTarget(['note', 'approval', 'gap'])];
    Object.assign(ledger.env, (await createRefundCrm({ policies: {}, note: undefined, webhooks })).env);
    await ledger.restart();

    const history = [createProposalEvent('imported', '57'), createExecutionEvent('imported')];
    await ledger.runCli([
      'import',
      writeTempFile('history.jsonl', history.map((event) => JSON.stringify(event)).join('\n')),
    ]);
    await ledger.append(
      ...createExecutedProposalEvents('old', '57').map((event) => ({ ...event, time: '2020-01-01T00:00:00Z' })),
      ...createExecutedProposalEvents('live', '57'),
    );
    await waitForEmptyOutbox(ledger);
    expect(receiver.requests).toMatchObject([{ type: 'note', data: { proposal: 'live' } }]);
    expect((await ledger.read('/v1/proposals/imported')).imported).toBe(true);
  });

  test('startup fails if the CRM rejects the note statement', async () => {
    const { env } = await createRefundCrm({
      note: createQueryConfig('update deals set nope = {{note}} where id = {{account}}'),
    });
    await expect(startAndStopLedger(env)).rejects.toThrow(/gatebook.yaml:\d+: column "nope"/);
  });

  test("the refund-desk example enforces its limits and approvers, and writes the extension's note to the deal", async () => {
    const { code, stdout } = await runCli([], { program: resolve('dist/examples/refund-desk/main.js') });
    expect(code).toBe(0);
    expect(stdout).toMatch(/blocked:\n.*50% is consumed\n.*certificate is issued\n.*not with cash\n/);
    expect(stdout).toContain(`Notes on the 90 deals:\n  57: ${EXECUTED_NOTE}\n`);
    expect(stdout).toMatch(/3 are paid.*\n.*at most three refunds a month/);
    expect(stdout).toContain('₹60,000 is pending.\n  support-lead approves. It can be claimed for 24 hours.');
    expect(stdout).toMatch(
      /₹2,50,000 is pending.\n.*2 approvers in finance.\n.*1 approver in finance.\n {2}treasurer approves. It can be claimed/,
    );
  });
});
