import { EventStoreDBClient, jsonEvent } from '@eventstore/db-client';
import { expect, onTestFinished, test } from 'vitest';
import { createStreamEnv, restartOnEmptyDatabase } from '../../support/eventstore.js';
import { startLedger } from '../../support/ledger.js';

test.each([
  [
    'is truncated',
    (client, stream) => client.setStreamMetadata(stream, { truncateBefore: 1 }),
    /truncated or deleted.*\$tb/,
  ],
  ['gets a maximum age', (client, stream) => client.setStreamMetadata(stream, { maxAge: 86_400 }), /\$maxAge/],
  ['is deleted', (client, stream) => client.deleteStream(stream), /deleted/],
  ['is tombstoned', (client, stream) => client.tombstoneStream(stream), /permanently deleted/],
  [
    'gets an event from another program',
    (client, stream) => client.appendToStream(stream, jsonEvent({ type: 'x', data: {} })),
    /another program's/,
  ],
])('the service exits and does not restart if its stream %s', async (_, damageStream, errorPattern) => {
  const streamEnv = await createStreamEnv();
  const ledger = await startLedger(streamEnv);
  const client = EventStoreDBClient.connectionString(streamEnv.GATEBOOK_EVENTSTORE_URL);
  onTestFinished(() => client.dispose());

  await damageStream(client, streamEnv.GATEBOOK_EVENTSTORE_STREAM);
  expect(await ledger.process.exited).toMatchObject({ code: 2, stderr: expect.stringMatching(errorPattern) });
  await expect(ledger.start()).rejects.toThrow(errorPattern);
});

test("the service does not start on another ledger's stream, even with an empty database", async () => {
  const otherStreamEnv = await createStreamEnv();
  const streamEnv = await createStreamEnv(otherStreamEnv.GATEBOOK_EVENTSTORE_URL);
  const [ledger] = await Promise.all([startLedger(streamEnv), startLedger(otherStreamEnv)]);
  await ledger.stop();

  Object.assign(ledger.env, otherStreamEnv);
  await expect(ledger.start()).rejects.toThrow(/holds another ledger/);
  await expect(restartOnEmptyDatabase(ledger)).rejects.toThrow(/is not the key of this ledger/);
  expect(await ledger.sql('select from events')).toEqual([]);
});
