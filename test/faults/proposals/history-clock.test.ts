import { expect, test } from 'vitest';
import { HOUR_MS } from '../../support/approval-model/fixtures.js';
import { TestService } from '../../support/approval-model/test-service.js';
import { createAccountEvent, createCustomEvent } from '../../support/events.js';
import { createDatabase } from '../../support/ledger.js';

test('a limit counts the proposals that preceded a backward step of the clock', async () => {
  await using service = new TestService();
  await service.start({ packageDirectory: process.cwd(), databaseUrl: await createDatabase() });
  await service.post('admin', '/v1/events', createAccountEvent('a', { facts: { frozen: false } }));
  const body = { action: 'refund', account: 'a', arguments: { amount: 150 } };
  for (let index = 0; index < 3; index++) await service.post('agent', '/v1/proposals', body);
  await service.stepClock(-2 * HOUR_MS);
  await service.post('agent', '/v1/events', createCustomEvent());
  await service.stepClock(7 * HOUR_MS);
  // The second instance has no history in memory, and the window of six hours now begins before the proposals.
  const { body: row } = await service.send({ key: 'agent', path: '/v1/proposals', body, instanceIndex: 1 });
  expect(row.objections).toMatchObject([{ gate: 'limit' }]);
});
