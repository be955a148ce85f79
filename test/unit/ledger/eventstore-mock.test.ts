import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  AccessDeniedError,
  type AppendExpectedRevision,
  binaryEvent,
  type EventData,
  EventStoreDBClient,
  isCommandError,
  MaxAppendSizeExceededError,
  NotLeaderError,
  type ReadStreamOptions,
  StreamDeletedError,
  StreamNotFoundError,
  TimeoutError,
  UnavailableError,
  UnknownError,
  WrongExpectedVersionError,
} from '@eventstore/db-client';
import { parseConnectionString } from '@eventstore/db-client/dist/Client/parseConnectionString.js';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { EventStoreMock, type EventStoreMockOptions } from '../../support/eventstore-mock/index.js';

// If this variable is set, the same rules are checked against a real server, which shows whether the mock is accurate.
const realUrl = process.env.GATEBOOK_TEST_EVENTSTORE_URL;

let mock: EventStoreMock;
let client: EventStoreDBClient;
let credentials: { username: string; password: string };
let stream: string;

function connectClient(url: string) {
  client = EventStoreDBClient.connectionString(url);
  credentials = parseConnectionString(url).defaultCredentials ?? { username: 'unused', password: 'unused' };
}

async function restartMock(options: EventStoreMockOptions) {
  await mock.stop();
  mock = await EventStoreMock.start(options);
  connectClient(mock.url);
}

const createEvent = (bytes = 4) =>
  binaryEvent({ type: 'test', data: Buffer.alloc(bytes, 1), metadata: { test: true } });
const createBatch = (length: number, bytes?: number) => Array.from({ length }, () => createEvent(bytes));

async function appendEvents(expectedRevision: AppendExpectedRevision, events: EventData[]) {
  const result = await client.appendToStream(stream, events, { expectedRevision, credentials, requiresLeader: true });
  return result.nextExpectedRevision;
}

async function readEvents(options: ReadStreamOptions = {}) {
  const events = [];
  for await (const { event } of client.readStream(stream, options)) if (event) events.push(event);
  return events;
}

const readRevisions = async (options?: ReadStreamOptions) =>
  (await readEvents(options)).map(({ revision }) => Number(revision));

beforeEach(async () => {
  stream = `test-${randomUUID()}`;
  if (!realUrl) mock = await EventStoreMock.start();
  connectClient(realUrl || mock.url);
});

afterEach(async () => {
  await client.dispose();
  if (!realUrl) await mock.stop();
});

describe('appending', () => {
  test('an append at the last revision does not check for duplicate ids', async () => {
    const events = createBatch(2);
    expect(await appendEvents('no_stream', events)).toBe(1n);
    expect(await appendEvents(1n, events)).toBe(3n);
    expect(await readRevisions()).toEqual([0, 1, 2, 3]);
  });

  test('an expected revision beyond the last one is a conflict that reports the actual revision', async () => {
    await expect(appendEvents(0n, createBatch(1))).rejects.toMatchObject({ actualVersion: 'no_stream' });
    await expect(appendEvents('stream_exists', createBatch(1))).rejects.toThrow(WrongExpectedVersionError);
    await appendEvents('no_stream', createBatch(2));
    await expect(appendEvents(5n, createBatch(1))).rejects.toMatchObject({ expectedVersion: 5n, actualVersion: 1n });
  });

  test('a repeated batch, or a prefix of it, succeeds and writes nothing', async () => {
    const events = createBatch(3);
    await appendEvents('no_stream', events);
    await appendEvents(2n, createBatch(1));
    expect(await appendEvents('no_stream', events)).toBe(2n);
    expect(await appendEvents('no_stream', events.slice(0, 2))).toBe(1n);
    expect(await appendEvents(0n, events.slice(1))).toBe(2n);
    expect(await readEvents()).toHaveLength(4);
  });

  test('a repeated id succeeds and keeps the original data', async () => {
    const original = createEvent(4);
    await appendEvents('no_stream', [original]);
    expect(await appendEvents('no_stream', [{ ...createEvent(9), id: original.id }])).toBe(0n);
    expect((await readEvents())[0]?.data).toHaveLength(4);
  });

  test('an append at an earlier revision is a conflict if any id differs', async () => {
    const events = createBatch(2);
    await appendEvents('no_stream', events);
    for (const retry of [createBatch(1), [...events.slice(0, 1), createEvent()], [...events, createEvent()]]) {
      await expect(appendEvents('no_stream', retry)).rejects.toThrow(WrongExpectedVersionError);
    }
    expect(await readEvents()).toHaveLength(2);
  });

  test.each(['any', 'stream_exists'] as const)(
    'with the expected revision %s, the first id determines whether a batch is a duplicate',
    async (expected) => {
      const events = createBatch(2);
      await appendEvents('no_stream', events);
      expect(await appendEvents(expected, events)).toBe(1n);
      await expect(appendEvents(expected, [...events, createEvent()])).rejects.toThrow(WrongExpectedVersionError);
      expect(await appendEvents(expected, [createEvent(), ...events])).toBe(4n);
    },
  );

  test('ids are returned in lower case', async () => {
    const id = randomUUID();
    await appendEvents('no_stream', [{ ...createEvent(), id: id.toUpperCase() }]);
    expect(await readEvents()).toMatchObject([{ id, type: 'test', metadata: { test: true } }]);
  });

  test.each([{ id: '00000000-0000-0000-0000-000000000000' }, { id: 'one' }, { type: '' }])(
    'an event with %o fails its whole batch',
    async (invalidFields) => {
      await expect(
        appendEvents('no_stream', [createEvent(), { ...createEvent(), ...invalidFields }]),
      ).rejects.toSatisfy(isCommandError);
      await expect(readEvents()).rejects.toThrow(StreamNotFoundError);
    },
  );
});

describe('reading', () => {
  test.each<[ReadStreamOptions, number[]]>([
    [{}, [0, 1, 2, 3]],
    [{ fromRevision: 1n, maxCount: 2 }, [1, 2]],
    [{ fromRevision: 9n }, []],
    [{ direction: 'backwards' }, [0]],
    [{ direction: 'backwards', fromRevision: 'end', maxCount: 1 }, [3]],
    [{ direction: 'backwards', fromRevision: 2n }, [2, 1, 0]],
  ])('the options %o return the revisions %o', async (options, expected) => {
    await appendEvents('no_stream', createBatch(4));
    expect(await readRevisions(options)).toEqual(expected);
  });

  test('a long stream is read completely and in order', async () => {
    await appendEvents('no_stream', createBatch(2000, 300));
    expect(await readRevisions()).toEqual([...Array(2000).keys()]);
  });
});

describe('deleting', () => {
  test('a soft-deleted stream is not found, and continues after its last revision', async () => {
    await appendEvents('no_stream', createBatch(3));
    await expect(client.deleteStream(stream, { expectedRevision: 1n })).rejects.toThrow(WrongExpectedVersionError);
    await client.deleteStream(stream);
    await expect(readEvents()).rejects.toThrow(StreamNotFoundError);
    expect(await appendEvents('no_stream', createBatch(1))).toBe(3n);
    await expect.poll(() => readRevisions()).toEqual([3]);
  });

  test('a tombstoned stream can be neither read nor written', async () => {
    await appendEvents('no_stream', createBatch(1));
    await client.tombstoneStream(stream);
    await expect(readEvents()).rejects.toThrow(StreamDeletedError);
    await expect(appendEvents('any', createBatch(1))).rejects.toThrow(StreamDeletedError);
  });

  test.each([{ truncateBefore: 3 }, { maxCount: 2 }])(
    '%o hides the oldest events without an error',
    async (metadata) => {
      await appendEvents('no_stream', createBatch(5));
      await client.setStreamMetadata(stream, metadata, { credentials });
      expect(await readRevisions()).toEqual([3, 4]);
      expect((await client.getStreamMetadata(stream)).metadata).toEqual(metadata);
    },
  );

  test('$maxAge hides expired events', async () => {
    await appendEvents('no_stream', createBatch(2));
    await client.setStreamMetadata(stream, { maxAge: 1 }, { credentials });
    await expect.poll(() => readRevisions(), { timeout: 5000 }).toEqual([]);
  });
});

describe.skipIf(realUrl)('limits and injected faults of the mock', () => {
  test('the append limit counts data, metadata and two bytes per character of the type', async () => {
    await restartMock({ maxAppendBytes: 2 * (10 + '{"test":true}'.length + 2 * 'test'.length) });
    await expect(appendEvents('no_stream', [createEvent(10), createEvent(11)])).rejects.toThrow(
      MaxAppendSizeExceededError,
    );
    expect(await appendEvents('no_stream', createBatch(2, 10))).toBe(1n);
  });

  test('an event of 16 MiB is rejected with UnknownError', async () => {
    await expect(appendEvents('no_stream', [createEvent(16 * 1024 * 1024)])).rejects.toThrow(UnknownError);
  });

  test.each([
    ['lose-reply', UnavailableError, 2],
    ['unavailable', UnavailableError, 0],
    ['timeout-before-commit', TimeoutError, 0],
    ['timeout-after-commit', TimeoutError, 2],
  ] as const)('after %s, a retry stores the batch exactly once', async (fault, error, storedCount) => {
    const events = createBatch(2);
    mock.injectFault(fault);
    await expect(appendEvents('no_stream', events)).rejects.toThrow(error);
    expect(mock.getEvents(stream)).toHaveLength(storedCount);
    expect(await appendEvents('no_stream', events)).toBe(1n);
    expect(mock.getEvents(stream)).toHaveLength(2);
  });

  test('a read can be truncated, dropped or stalled', async () => {
    await appendEvents('no_stream', createBatch(4));
    mock.injectFault('cut-read');
    expect(await readRevisions()).toEqual([0, 1]);
    mock.injectFault('drop-read');
    await expect(readEvents()).rejects.toThrow(UnavailableError);
    mock.injectFault('stall-read');
    const stalledRead = readRevisions();
    expect(await Promise.race([stalledRead, sleep(500, 'pending')])).toBe('pending');
    await client.dispose();
    expect(await stalledRead).toEqual([0, 1]);
  });

  test('a former leader serves stale reads, and redirects calls that require the leader', async () => {
    await restartMock({ nodes: 3 });
    await appendEvents('no_stream', createBatch(1));
    mock.changeLeader();
    await client.appendToStream(stream, createEvent(), { credentials });
    expect(await readRevisions()).toEqual([0]);
    await expect(appendEvents(1n, createBatch(1))).rejects.toThrow(NotLeaderError);
    await expect.poll(() => readRevisions({ requiresLeader: true })).toEqual([0, 1]);
    connectClient(mock.url);
    expect(await appendEvents(1n, createBatch(1))).toBe(2n);
  });

  test('an unavailable server accepts appends after it recovers', async () => {
    mock.setDown(true);
    await expect(appendEvents('no_stream', createBatch(1))).rejects.toThrow(UnavailableError);
    mock.setDown(false);
    await expect.poll(() => appendEvents('no_stream', createBatch(1))).toBe(0n);
  });

  test('with TLS, only the correct password is accepted', async () => {
    await restartMock({ nodes: 3, tls: true });
    expect(await appendEvents('no_stream', createBatch(1))).toBe(0n);
    expect(await readRevisions()).toEqual([0]);
    credentials = { ...credentials, password: 'wrong' };
    await expect(appendEvents(0n, createBatch(1))).rejects.toThrow(AccessDeniedError);
  });

  test('afterAppend runs after the commit and before the response', async () => {
    let storedCount = 0;
    mock.afterAppend = async (name) => {
      await sleep(20);
      storedCount = mock.getEvents(name).length;
    };
    await appendEvents('no_stream', createBatch(2));
    expect(storedCount).toBe(2);
  });

  test('redactEvent empties the data, and truncateStream removes the last events', async () => {
    await appendEvents('no_stream', createBatch(3));
    mock.redactEvent(stream, 0);
    mock.truncateStream(stream, 2);
    expect(await readEvents()).toMatchObject([
      { data: { length: 0 }, metadata: { test: true } },
      { data: { length: 4 } },
    ]);
    expect(await appendEvents(1n, createBatch(1))).toBe(2n);
  });
});
