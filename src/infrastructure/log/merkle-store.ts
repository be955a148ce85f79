import sql from 'sql-template-tag';
import { MIN_STORED_LEVEL } from '../../domain/proof/log-head.js';
import {
  Frontier,
  hashLeaf,
  hashSubtrees,
  splitIntoSubtrees,
  type Hash,
  type LeafRange,
  type MerkleNode,
} from '../../domain/proof/merkle.js';
import { VerificationFailure } from '../../domain/proof/verification-failure.js';
import type { Queryable } from '../database/database.js';

const MIN_STORED_WIDTH = 2 ** MIN_STORED_LEVEL;

type NodePosition = Pick<MerkleNode, 'level' | 'index'>;
type SpanHasher = (span: LeafRange) => Hash;

/**
 * Loads the stored node of each large subtree in `spans` and the leaves of the small subtrees, and returns a function
 * that computes the hash of a span. The hashes are untrusted until they are verified against a trusted root.
 */
export async function loadTreeHashes(database: Queryable, spans: readonly LeafRange[]): Promise<SpanHasher> {
  const nodes = new Map<string, NodePosition>();
  const blockStarts = new Set<number>();
  for (const subtree of spans.flatMap(splitIntoSubtrees)) {
    if (isStoredNode(subtree)) nodes.set(toSpanKey(subtree), toNodePosition(subtree));
    else blockStarts.add(subtree.start - (subtree.start % MIN_STORED_WIDTH));
  }

  const requested = [...nodes.values()];
  const rows = await database.query<{ start: number; width: number; text: string }>(sql`
    select index << level as start, 1::bigint << level as width, hash as text
    from unnest(${requested.map(({ level }) => level)}::int[], ${requested.map(({ index }) => index)}::bigint[]) as requested (level, index),
    lateral (select hash from tree_nodes where level = requested.level and index = requested.index offset 0) as found
    union all
    select seq, 1, leaf from unnest(${[...blockStarts]}::bigint[]) as first,
    lateral (select seq, leaf from events where seq >= first and seq < first + ${MIN_STORED_WIDTH} offset 0) as found`);
  const hashes = new Map(
    rows.map(({ start, width, text }) => [toSpanKey({ start, end: start + width }), width > 1 ? text : hashLeaf(text)]),
  );

  const getHash = (span: LeafRange): Hash => {
    const { start, end } = span;
    let hash = hashes.get(toSpanKey(span));
    if (hash !== undefined && /^[0-9a-f]{64}$/.test(hash)) return hash;
    const subtrees = splitIntoSubtrees(span);
    if (subtrees.length === 1 && (end - start === 1 || isStoredNode(span))) {
      const seq = end - start === 1 ? start : null;
      throw new VerificationFailure(`The stored tree has no hash for seq ${start} to ${end - 1}.`, seq);
    }
    const middle = (start + end) / 2;
    const toRange = (first: number, last: number): LeafRange => ({ start: first, end: last });
    const children = subtrees.length === 1 ? [toRange(start, middle), toRange(middle, end)] : subtrees;
    hashes.set(toSpanKey(span), (hash = hashSubtrees(children.map(getHash))));
    return hash;
  };
  return getHash;
}

export function buildFrontier(getHash: SpanHasher, size: number): Frontier {
  return new Frontier(size, splitIntoSubtrees({ start: 0, end: size }).map(getHash));
}

const toSpanKey = ({ start, end }: LeafRange): string => `${start}-${end}`;
const isStoredNode = ({ start, end }: LeafRange): boolean => end - start >= MIN_STORED_WIDTH;

function toNodePosition({ start, end }: LeafRange): NodePosition {
  return { level: Math.round(Math.log2(end - start)), index: start / (end - start) };
}

/** Returns the position of the first of `nodes` that is missing from the stored tree or has another hash there. */
export async function findWrongNode(database: Queryable, nodes: MerkleNode[]): Promise<NodePosition | undefined> {
  const [mismatch] = await database.query<MerkleNode>(sql`
    select level, index from json_to_recordset(${JSON.stringify(nodes)}) as expected (level int, index bigint, hash text)
    where hash is distinct from (select hash from tree_nodes where level = expected.level and index = expected.index) limit 1`);
  return mismatch;
}

export async function countTreeNodes(database: Queryable): Promise<number | undefined> {
  return (await database.query<{ count: number }>('select count(*) from tree_nodes'))[0]?.count;
}
