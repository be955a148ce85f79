import { computeSha256, hashNode } from './hashing.js';

// The RFC 6962 Merkle tree with SHA-256. Hashes are hex strings, which cost a third as much as Buffers.

export type Hash = string;

/** The half-open range of leaf indexes from `start` (inclusive) to `end` (exclusive). */
export interface LeafRange {
  start: number;
  end: number;
}

/** The root of the perfect subtree whose `2 ** level` leaves start at leaf `index * 2 ** level`. */
export interface MerkleNode {
  level: number;
  index: number;
  hash: Hash;
}

export function hashLeaf(leaf: string): Hash {
  return computeSha256(`\0${leaf}`);
}

/** Returns the hash of a leaf range from the `hashes` of its perfect subtrees, ordered left to right. */
export function hashSubtrees(hashes: readonly Hash[]): Hash {
  return hashes.length === 0 ? computeSha256('') : hashes.reduceRight((right, left) => hashNode(left, right));
}

/** Splits a leaf range into its perfect subtrees, ordered left to right. */
export function splitIntoSubtrees({ start, end }: LeafRange): LeafRange[] {
  if (start === end) return [];
  const split = start + roundDownToPowerOfTwo(end - start);
  return [{ start, end: split }, ...splitIntoSubtrees({ start: split, end })];
}

/** The subtree hashes on the right edge of a tree, which suffice to append a leaf and to compute the root. */
export class Frontier {
  constructor(
    public size = 0,
    private readonly subtrees: Hash[] = [],
  ) {}

  get root(): Hash {
    return hashSubtrees(this.subtrees);
  }

  clone(): Frontier {
    return new Frontier(this.size, [...this.subtrees]);
  }

  /** Appends `leaf`, and pushes to `completed` each subtree of level `minLevel` or higher that it completes. */
  append(leaf: Hash, completed?: MerkleNode[], minLevel = 1): void {
    let merged = leaf;
    for (let level = 1, index = this.size++; index % 2 === 1; level++) {
      index = (index - 1) / 2;
      merged = hashNode(this.subtrees.pop() ?? '', merged);
      if (level >= minLevel) completed?.push({ level, index, hash: merged });
    }
    this.subtrees.push(merged);
  }
}

/** Returns the ranges whose hashes prove that leaf `index` is in the tree of `size` leaves (RFC 6962, 2.1.1). */
export function getInclusionRanges(index: number, size: number): LeafRange[] {
  return walkToLeaf(size, index, ({ start, end }) => end - start === 1).siblings;
}

/** Returns the ranges whose hashes prove that the tree of `toSize` extends that of `fromSize` (RFC 6962, 2.1.2). */
export function getConsistencyRanges(fromSize: number, toSize: number): LeafRange[] {
  if (fromSize === 0) return [];
  const { reached, siblings } = walkToLeaf(toSize, fromSize - 1, ({ end }) => end === fromSize);
  // If the earlier tree is itself a subtree of the later one, the verifier already has its hash.
  return reached.start === 0 ? siblings : [reached, ...siblings];
}

export interface TreeHead {
  size: number;
  root: Hash;
}

/** Returns true if `proof` shows that `leaf` is the hash at `index` in `tree`. */
export function verifyInclusion(leaf: Hash, index: number, tree: TreeHead, proof: readonly Hash[]): boolean {
  if (!isSize(index) || !isSize(tree.size) || index >= tree.size) return false;
  const ranges = getInclusionRanges(index, tree.size);
  if (proof.length !== ranges.length || ![leaf, ...proof].every(isHash)) return false;
  const hashParent = (child: Hash, sibling: Hash, step: number): Hash =>
    (ranges[step]?.start ?? 0) > index ? hashNode(child, sibling) : hashNode(sibling, child);
  return proof.reduce(hashParent, leaf) === tree.root;
}

/** Returns true if `proof` shows that `later` extends `earlier`. False if `earlier` is empty: that proves nothing. */
export function verifyConsistency(earlier: TreeHead, later: TreeHead, proof: readonly Hash[]): boolean {
  if (!isSize(earlier.size) || !isSize(later.size) || earlier.size === 0 || earlier.size > later.size) return false;
  const ranges = getConsistencyRanges(earlier.size, later.size);
  if (proof.length !== ranges.length) return false;
  if (ranges.length > 0 && ![earlier.root, ...proof].every(isHash)) return false;

  let earlierRoot = earlier.root;
  let laterRoot = earlier.root;
  for (const [step, { start, end }] of ranges.entries()) {
    const hash = proof[step] ?? '';
    if (end === earlier.size) earlierRoot = laterRoot = hash;
    else if (start >= earlier.size) laterRoot = hashNode(laterRoot, hash);
    else {
      earlierRoot = hashNode(hash, earlierRoot);
      laterRoot = hashNode(hash, laterRoot);
    }
  }
  return earlierRoot === earlier.root && laterRoot === later.root;
}

/** Walks from the root towards `leafIndex` until `isTarget` is true. The `siblings` are ordered bottom-up. */
function walkToLeaf(
  size: number,
  leafIndex: number,
  isTarget: (range: LeafRange) => boolean,
): { reached: LeafRange; siblings: LeafRange[] } {
  const siblings: LeafRange[] = [];
  let reached = { start: 0, end: size };
  while (!isTarget(reached)) {
    const { start, end } = reached;
    const split = start + roundDownToPowerOfTwo(end - start - 1);
    siblings.push(leafIndex < split ? { start: split, end } : { start, end: split });
    reached = leafIndex < split ? { start, end: split } : { start: split, end };
  }
  return { reached, siblings: siblings.reverse() };
}

// Bitwise operators are not used, because they overflow at 2 ** 31 leaves.
function roundDownToPowerOfTwo(value: number): number {
  let power = 1;
  while (power * 2 <= value) power *= 2;
  return power;
}

const isSize = (value: number): boolean => Number.isSafeInteger(value) && value >= 0;
const isHash = (value: Hash): boolean => /^[0-9a-f]{64}$/.test(value);
