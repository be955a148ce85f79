// Measures the time that `guard` adds to a rule-approved tool call, and the cost of `history` on a large account.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatTable, printLines } from '../src/cli/support/output.js';
import type { Replies } from '../src/domain/replies.js';
import { formatNumber } from '../src/domain/text.js';
import { Gatebook } from '../src/sdk/gatebook.js';
import type { NewEvent } from '../src/sdk/new-event.js';
import { BenchmarkEnvironment, CLI_PATH, waitForProjections } from './support/environment.js';
import { measureLatency, pickIndex } from './support/latency.js';

const HISTORY_ROWS = Number(process.argv[2] ?? 100_000);
const SAMPLE_COUNT = 500;
const approve = [{ name: 'small', when: 'arguments.amount <= 100' }];
const limitRule = "history.count('30d') < 1000000 && history.sum('amount', '30d') + arguments.amount <= 100000000";
const policies = {
  refund: { rules: [{ name: 'limit', check: 'arguments.amount <= 1000' }], approve },
  limited_refund: { rules: [{ name: 'limit', check: limitRule }], approve },
};

await BenchmarkEnvironment.run(async (environment) => {
  const env = { GATEBOOK_CONFIG: join(environment.directory, 'gatebook.yaml') };
  writeFileSync(env.GATEBOOK_CONFIG, JSON.stringify({ policies }));
  const server = await environment.startServer('guard', [CLI_PATH, 'serve'], env);
  const admin = new Gatebook(server);
  const { key } = await admin.post<Replies['NewKey']>('/v1/keys', { name: 'agent', roles: ['writer'] });
  const agent = new Gatebook({ url: server.url, key });
  await admin.append({
    type: 'account.recorded',
    account: 'nimbus',
    data: { name: 'Nimbus Corp', facts: { seats: 10 } },
  });

  const accountIds = Array.from({ length: SAMPLE_COUNT }, (_, index) => `account-${index}`);
  await admin.append(
    accountIds.map((account): NewEvent => ({
      type: 'account.recorded',
      account,
      data: { name: `Name of ${account}` },
    })),
  );

  const createProposal = (action: string): NewEvent => {
    const data = { proposal: crypto.randomUUID(), action, arguments: { amount: (1 + pickIndex(9999)) / 100 } };
    return { type: 'proposal.made', account: 'nimbus', data };
  };
  const runGuard = (account: string, id?: string): Promise<number> =>
    agent.guard({ id, account, action: 'refund', arguments: { amount: 10 } }, () => 1);
  await measureLatency('Warm-up', () => runGuard('nimbus'), 2000);
  const rows = [
    await measureLatency(
      'One plain append, for comparison',
      () => agent.append({ type: 'custom.note', data: {} }),
      SAMPLE_COUNT,
    ),
    await measureLatency('guard, by account id', () => runGuard('nimbus'), SAMPLE_COUNT),
    await measureLatency(
      'guard, by account id, with an id',
      () => runGuard('nimbus', crypto.randomUUID()),
      SAMPLE_COUNT,
    ),
    await measureLatency('guard, by account name', () => runGuard('Nimbus Corp'), SAMPLE_COUNT),
    await measureLatency(
      'guard, by the id of an account not used before',
      () => runGuard(accountIds.pop() ?? ''),
      SAMPLE_COUNT,
    ),
  ];

  for (let count = 0; count < HISTORY_ROWS; count += 1000)
    await agent.append(Array.from({ length: 1000 }, () => createProposal('limited_refund')));
  await waitForProjections(server);
  rows.push(
    await measureLatency('A proposal without history', () => agent.append(createProposal('refund')), SAMPLE_COUNT),
    await measureLatency(
      `A proposal with a history of ${formatNumber(HISTORY_ROWS)}`,
      () => agent.append(createProposal('limited_refund')),
      SAMPLE_COUNT,
    ),
  );

  await server.stop();
  const restarted = new Gatebook({ ...(await environment.startServer('guard', [CLI_PATH, 'serve'], server.env)), key });
  rows.push(
    ...(await Promise.all([
      measureLatency(
        'The first such proposal after a start',
        () => restarted.post('/v1/events', createProposal('limited_refund')),
        1,
      ),
      measureLatency('Another append meanwhile', () => restarted.append({ type: 'custom.note', data: {} }), 200, 10),
    ])),
  );
  printLines(formatTable([['', 'MEDIAN MS', 'P95 MS'], ...rows]));
});
