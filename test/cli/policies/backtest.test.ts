import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { createRefundProposal, formatPolicy } from '../../api/policies/fixtures.js';
import { writeTempFile } from '../../support/cli.js';
import { createAccountEvent, createExecutionEvent } from '../../support/events.js';
import { startLedger, useSharedLedger } from '../../support/ledger.js';
import { describeWithData } from '../../support/public-data.js';

const ledger = useSharedLedger();

test('a backtest uses the facts at the time of each proposal, and records nothing', async () => {
  await ledger.append(
    createAccountEvent('a', { facts: { used: 60 } }),
    createRefundProposal('earlier', 50),
    createExecutionEvent('earlier'),
    createAccountEvent('a', { facts: { used: 1 } }),
    createRefundProposal('later', 5),
  );
  const size = await ledger.getSize();
  const file = writeTempFile('candidate.yaml', `${formatPolicy(100)}note: { database: "\${UNSET}", statement: x }`);
  const { code, json } = await ledger.runCli(['policy', 'test', file, '--json']);
  expect(code).toBe(1);
  expect(json).toMatchObject({
    tested: 2,
    approved: 1,
    blocked: [{ proposal: 'earlier', status: 'executed', blocks: [{ rule: 'used' }] }],
  });
  expect(await ledger.getSize()).toEqual(size);
});

test('a backtest that matches no proposal exits with 2', async () => {
  expect(
    (await ledger.runCli(['policy', 'test', writeTempFile('typo.yaml', formatPolicy(100).replace('refund', 'refnud'))]))
      .code,
  ).toBe(2);
});

describeWithData('tau-bench-airline', "the airline's rule of one certificate per booking", ({ directory }) => {
  test('blocks the same bookings that an independent count finds', async () => {
    const runs = readFileSync(join(directory, 'runs-gpt-4o.jsonl'), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const bookings = runs.flatMap(({ task_id, trial, traj }) =>
      traj
        .flatMap((message) => message.tool_calls ?? [])
        .flatMap(({ function: call }, index) =>
          call.name === 'book_reservation'
            ? {
                id: `task-${task_id}-trial-${trial}-call-${index}`,
                certificates: call.arguments.split('"certificate_').length - 1,
              }
            : [],
        ),
    );
    const expected = bookings.filter(({ certificates }) => certificates > 1).map(({ id }) => id);
    expect(expected.length).toBeGreaterThan(0);

    const isolatedLedger = await startLedger();
    await isolatedLedger.runCli([directory], { program: resolve('dist/examples/tau-bench/main.js') });
    const { json } = await isolatedLedger.runCli([
      'policy',
      'test',
      resolve('examples/tau-bench/policy.yaml'),
      '--json',
    ]);
    expect(json.tested).toEqual(bookings.length);
    expect(json.blocked.map(({ proposal }) => proposal)).toEqual(expected);
  });
});
