import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createHistoryView, listAmounts, updateHistory } from '../../../src/domain/policies/history-tree.js';

const createEntry = (seq, timeMs, actionArguments) => ({
  seq,
  id: `p-${seq}`,
  timeMs,
  amounts: listAmounts(actionArguments),
});
const buildView = (...entries) =>
  createHistoryView(
    entries.reduce((tree, entry) => updateHistory(tree, entry, true), undefined),
    100,
  );

test('every version of the tree has the count and the sum of a plain list', async () => {
  const change = fc.record({ seq: fc.nat(60), cents: fc.nat(100_000), isCounted: fc.nat(3).map(Boolean) });
  const property = fc.property(
    fc.array(change, { maxLength: 150, size: 'max' }),
    fc.integer({ min: 1, max: 25 }),
    (changes, windowMs) => {
      const [centsBySeq, versions] = [new Map(), []];
      let tree;
      for (const { seq, cents, isCounted } of changes) {
        tree = updateHistory(tree, createEntry(seq, seq % 20, { amount: cents / 100 }), isCounted);
        if (isCounted) centsBySeq.set(seq, cents);
        else centsBySeq.delete(seq);
        versions.push([createHistoryView(tree, 20), [...centsBySeq].filter(([key]) => 20 - (key % 20) < windowMs)]);
      }
      for (const [view, entries] of versions) {
        expect(view.count(windowMs)).toBe(entries.length);
        expect(view.sum('amount', windowMs).times(100).toNumber()).toBe(
          entries.reduce((sum, [, cents]) => sum + cents, 0),
        );
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test('a sum is exact, reads numeric strings and nested arguments, and counts a negative amount as 0', () => {
  const view = buildView(
    ...[0.1, '9007199254740993.2', -500].map((net, seq) => createEntry(seq, 99, { price: { net } })),
  );
  expect(view.sum('price.net', 10).toFixed()).toBe('9007199254740993.3');
});

test('a name with a dot cannot pose as a nested argument', () => {
  expect(
    buildView(createEntry(1, 99, { 'price.net': 0, price: { net: 7 } }))
      .sum('price.net', 10)
      .toFixed(),
  ).toBe('7');
});

test('a sum cannot be decided if a proposal in the window lacks the amount, or was erased', () => {
  const view = buildView(
    createEntry(1, 50, { amount: 'ten' }),
    { ...createEntry(2, 95), amounts: undefined },
    createEntry(3, 99, { amount: 1 }),
  );
  expect(view.sum('amount', 2).toFixed()).toBe('1');
  expect(() => view.sum('amount', 10)).toThrow('the arguments of the earlier proposal "p-2" were erased');
  expect(() => view.sum('amount', 60)).toThrow('"p-1" has no numeric argument "amount"');
});
