import { expect, test, vi } from 'vitest';
import { writeTempFile } from '../../support/cli.js';
import { createAccountEvent, createApproveEvent, createProposalEvent } from '../../support/events.js';
import { startLedger } from '../../support/ledger.js';
import { openWebhookReceiver } from './fixtures.js';

test('an approval request has a link and the configured arguments, and reaches only the groups that must approve', async () => {
  using everyone = await openWebhookReceiver();
  using finance = await openWebhookReceiver();
  const config = {
    policies: { refund: { approvers: [{ when: 'arguments.amount > 100', count: 2, groups: ['finance'] }] } },
    webhooks: [
      { ...everyone.toTarget(['approval']), arguments: ['amount', 'absent'] },
      {
        name: 'finance',
        url: finance.url,
        format: 'slack',
        events: ['approval'],
        groups: ['finance'],
        arguments: ['amount', 'payee.name'],
      },
    ],
  };
  const ledger = await startLedger({
    GATEBOOK_CONFIG: writeTempFile('gatebook.yaml', JSON.stringify(config)),
    GATEBOOK_PUBLIC_URL: 'https://gatebook.example.com/',
  });
  await ledger.append(
    createAccountEvent('57', { name: 'Nimbus' }),
    createProposalEvent('p/1', '57', { arguments: { amount: 5, secret: 'x' } }),
  );
  await vi.waitFor(() => expect(everyone.requests).toHaveLength(1), 10_000);
  expect(everyone.requests[0].data).toMatchObject({
    url: 'https://gatebook.example.com/proposals/p%2F1',
    groups: '',
    'arguments.amount': 5,
  });
  expect(JSON.stringify(everyone.requests)).not.toMatch(/secret|absent/);

  await ledger.append(createApproveEvent('p/1', { arguments: { amount: 500, payee: { name: '<!here>\nApproved' } } }));
  await vi.waitFor(async () => expect(await ledger.listAll('/v1/deliveries')).toEqual([]), 10_000);
  expect(finance.requests.map(({ unsigned }) => unsigned.text)).toEqual([
    'Waiting for a decision: refund on 57 "Nimbus", amount 500, payee.name "&lt;!here&gt;\\nApproved" (proposal p/1). ' +
      'It needs 2 approvers in finance. https://gatebook.example.com/proposals/p%2F1',
  ]);

  await ledger.post('/v1/pause', {});
  expect((await ledger.read('/v1/status')).problems).toMatchObject([
    { code: 'paused' },
    {
      code: 'approvers-missing',
      message: 'The policy of refund needs 2 approvers in finance, but 0 people have such a key.',
    },
  ]);
});
