import { expect, test } from 'vitest';
import { createAccountEvent, createBlockEvent, createPassEvent, generateId } from '../../support/events.js';
import { useSharedLedger } from '../../support/ledger.js';

const ledger = useSharedLedger();
const generateTask = () => generateId('quote:t');
const createAcknowledgement = (release) => ({ type: 'release.acknowledged', data: { release } });

test('concurrent blocks on two instances are counted serially, and a retry gets the same verdict', async () => {
  const instances = [ledger, await ledger.startSecondInstance()];
  const task = generateTask();
  const blocks = Array.from({ length: 24 }, () => ({
    type: 'gate.blocked',
    id: generateId('b'),
    data: { gate: 'g', task },
  }));
  const sendBlocks = () =>
    Promise.all(
      blocks.map(async (block, index) => {
        const { seq, verdict } = (await instances[index % 2].post('/v1/blocks', block)).body;
        return { seq, verdict };
      }),
    );
  const firstResults = await sendBlocks();
  const retryResults = await sendBlocks();
  const events = (await ledger.listAll('/v1/events')).filter(({ outline }) => outline.task === task);
  const expectedCycle = ['gate.blocked', 'gate.blocked', 'gate.blocked', 'gate.released'];
  expect(events.map(({ type }) => type)).toEqual(Array(6).fill(expectedCycle).flat());
  expect(retryResults).toEqual(firstResults);
});

test('a block with a null account is rejected', async () => {
  const block = { type: 'gate.blocked', account: null, data: { gate: 'g', task: generateTask() } };
  expect((await ledger.post('/v1/blocks', block)).body).toMatchObject({ status: 400, field: 'account' });
});

test('a writer cannot acknowledge a release', async () => {
  const [releaseSeq] = await ledger.append({ type: 'gate.released', data: { gate: 'g', task: generateTask() } });
  const writer = await ledger.createClient(generateId('agent'), 'writer');
  expect((await writer.post('/v1/events', createAcknowledgement(releaseSeq))).status).toBe(403);
});

test('an acknowledgement of an event that is not a release is rejected', async () => {
  expect((await ledger.post('/v1/events', createAcknowledgement(0))).body.code).toBe('unknown-event');
});

test('an acknowledgement that inherits the account of its release is idempotent', async () => {
  const id = generateId('deal');
  const [, releaseSeq] = await ledger.append(createAccountEvent(id), {
    type: 'gate.released',
    account: id,
    data: { gate: 'g' },
  });
  const acknowledgement = { ...createAcknowledgement(releaseSeq), id };
  const firstSeqs = await ledger.append(acknowledgement);
  expect(await ledger.append(acknowledgement)).toEqual(firstSeqs);
});

test('a pass of all gates does not clear the start time of the task', async () => {
  const time = '2026-08-24T21:00:00Z';
  const task = generateTask();
  await ledger.append(
    { type: 'task.started', time, data: { task } },
    createPassEvent(undefined, { task, fullPass: true }),
  );
  expect((await ledger.read(`/v1/tasks/${task}`)).startedTime).toBe(time);
});

test('gate health lists the 50 latest storms, ordered by gate if they end at the same time', async () => {
  const latestMs = Date.parse('2026-08-24T12:00:00Z');
  const storms = Array.from({ length: 60 }, (_, index) => ({ gate: `g${index + 10}`, timeMs: latestMs - (index % 3) }));
  await ledger.append(
    ...storms.flatMap(({ gate, timeMs }) =>
      Array.from({ length: 10 }, () => createBlockEvent(undefined, { gate }, { time: new Date(timeMs).toISOString() })),
    ),
  );
  const expectedStorms = storms.toSorted((a, b) => b.timeMs - a.timeMs).slice(0, 50);
  expect((await ledger.read('/v1/gate-health?from=2026-08-20&to=2026-08-25')).storms).toMatchObject(
    expectedStorms.map(({ gate }) => ({ gate })),
  );
});
