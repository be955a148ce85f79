import Big from 'big.js';
import { isJsonObject, type JsonObject } from '../json.js';
import { quoteForMessage } from '../text.js';
import type { ProposalHistory } from './condition.js';

/** A proposal as the `history` functions of a rule see it. */
export interface HistoryEntry {
  seq: number;
  id: string;
  timeMs: number;
  /** The numeric arguments, by dotted path. Undefined after they are erased. */
  amounts: [path: string, value: number | string][] | undefined;
}

/**
 * An immutable randomized search tree of entries, ordered by time and seq. Each node knows the count and the sums of its subtree, so a
 * window is evaluated in logarithmic time. Because it is immutable, the writer can discard a request's changes.
 */
export type HistoryTree = HistoryNode | undefined;

interface HistoryNode {
  entry: HistoryEntry;
  left: HistoryTree;
  right: HistoryTree;
  count: number;
  /** The sums over the subtree that have been computed, by argument. */
  sums: Map<string, Big> | undefined;
}

/** Smaller subtrees are added up again each time, which saves most of the memory. */
const MIN_CACHED_SUM_COUNT = 8;
const MAX_AMOUNTS = 64;
const MAX_PATH_LENGTH = 200;
const DECIMAL_PATTERN = /^-?\d{1,40}(\.\d{1,40})?$/;
const ZERO = new Big(0);

/** Returns `tree` with the current version of `entry` if `isCounted` is true, and otherwise without the entry. */
export function updateHistory(tree: HistoryTree, entry: HistoryEntry, isCounted: boolean): HistoryTree {
  const [before, rest] = splitTree(tree, entry.timeMs, entry.seq);
  const [, after] = splitTree(rest, entry.timeMs, entry.seq + 1);
  const { seq, id, timeMs, amounts } = entry;
  return mergeTrees(isCounted ? mergeTrees(before, createNode({ seq, id, timeMs, amounts })) : before, after);
}

/** Returns the `history` variable of a rule at `nowMs`. Entries that are dated later than that are included. */
export function createHistoryView(tree: HistoryTree, nowMs: number): ProposalHistory {
  const getWindow = (windowMs: number): HistoryTree => splitHistory(tree, nowMs - windowMs + 1)[1];
  return {
    count: (windowMs) => getWindow(windowMs)?.count ?? 0,
    sum: (argument, windowMs) => sumTree(getWindow(windowMs), argument),
  };
}

/** Returns the entries before `timeMs`, and the others. */
export function splitHistory(tree: HistoryTree, timeMs: number): [HistoryTree, HistoryTree] {
  return splitTree(tree, timeMs, -1);
}

/** Returns the first MAX_AMOUNTS numbers and numeric strings of `actionArguments`, shallowest first. */
export function listAmounts(actionArguments: unknown): NonNullable<HistoryEntry['amounts']> {
  const amounts: NonNullable<HistoryEntry['amounts']> = [];
  const objects: [string, JsonObject][] = isJsonObject(actionArguments) ? [['', actionArguments]] : [];
  for (const [prefix, object] of objects) {
    // Sorted, because the order of the keys differs between a request and the stored record.
    for (const name of Object.keys(object).sort()) {
      const [path, value] = [prefix + name, object[name]];
      // A name with a dot could pose as the path of another argument.
      if (name.includes('.') || path.length > MAX_PATH_LENGTH) continue;
      if (isJsonObject(value)) objects.push([`${path}.`, value]);
      else if (typeof value === 'number' || (typeof value === 'string' && DECIMAL_PATTERN.test(value)))
        if (amounts.push([path, value]) === MAX_AMOUNTS) return amounts;
    }
  }
  return amounts;
}

function sumTree(node: HistoryTree, argument: string): Big {
  if (!node) return ZERO;
  const computeSum = (): Big =>
    sumTree(node.left, argument).plus(getAmount(node.entry, argument)).plus(sumTree(node.right, argument));
  if (node.count < MIN_CACHED_SUM_COUNT) return computeSum();
  return (node.sums ??= new Map<string, Big>()).getOrInsertComputed(argument, computeSum);
}

/** A negative amount counts as 0. Otherwise one proposal could make room under a limit for any number of others. */
function getAmount({ id, amounts }: HistoryEntry, argument: string): Big {
  if (!amounts) throw new Error(`the arguments of the earlier proposal ${quoteForMessage(id)} were erased`);
  const [, value] = amounts.find(([path]) => path === argument) ?? [];
  if (value === undefined) {
    const scope = amounts.length === MAX_AMOUNTS ? ` among its first ${MAX_AMOUNTS} numbers` : '';
    throw new Error(
      `the earlier proposal ${quoteForMessage(id)} has no numeric argument ${quoteForMessage(argument)}${scope}`,
    );
  }
  return Number(value) < 0 ? ZERO : new Big(value);
}

/** Returns the entries that precede (`timeMs`, `seq`), and the others. */
function splitTree(node: HistoryTree, timeMs: number, seq: number): [HistoryTree, HistoryTree] {
  if (!node) return [undefined, undefined];
  const { entry } = node;
  if ((entry.timeMs - timeMs || entry.seq - seq) < 0) {
    const [before, after] = splitTree(node.right, timeMs, seq);
    return [before === node.right ? node : createNode(entry, node.left, before), after];
  }
  const [before, after] = splitTree(node.left, timeMs, seq);
  return [before, after === node.left ? node : createNode(entry, after, node.right)];
}

/** Joins two trees. Choosing the root at random, in proportion to their sizes, keeps the result balanced. */
function mergeTrees(first: HistoryTree, second: HistoryTree): HistoryTree {
  if (!first || !second) return first ?? second;
  return Math.random() * (first.count + second.count) < first.count
    ? createNode(first.entry, first.left, mergeTrees(first.right, second))
    : createNode(second.entry, mergeTrees(first, second.left), second.right);
}

function createNode(entry: HistoryEntry, left?: HistoryTree, right?: HistoryTree): HistoryNode {
  return { entry, left, right, count: 1 + (left?.count ?? 0) + (right?.count ?? 0), sums: undefined };
}
