import { createHash, createPrivateKey } from 'node:crypto';
import { expect, test } from 'vitest';
import { formatCheckpoint, parseUnverifiedCheckpoint } from '../../../src/domain/proof/checkpoint.js';
import { decodeHash } from '../../../src/domain/proof/hashing.js';
import { formatManifest } from '../../../src/domain/proof/manifest.js';
import {
  Frontier,
  getConsistencyRanges,
  getInclusionRanges,
  hashLeaf,
  verifyConsistency,
  verifyInclusion,
} from '../../../src/domain/proof/merkle.js';
import { deriveVerifierKey, signNote, verifyCheckpoint, verifyNote } from '../../../src/domain/proof/signed-note.js';
import { formatHandover } from '../../../src/domain/proof/signers.js';
import { describeWithData } from '../../support/public-data.js';
import { computeReferenceRoot } from '../../support/verifier.js';

const computeRoot = (leaves) => computeReferenceRoot(leaves).toString('hex');
const computeRangeHashes = (ranges, leaves) => ranges.map(({ start, end }) => computeRoot(leaves.slice(start, end)));

test('every root and proof of trees up to 40 leaves agrees with the reference implementation', () => {
  const leaves = Array.from({ length: 40 }, (_, index) => `leaf é ${index}`);
  const frontier = new Frontier();
  for (let size = 1; size <= leaves.length; size++) {
    frontier.append(hashLeaf(leaves[size - 1]));
    const tree = { size, root: computeRoot(leaves.slice(0, size)) };
    expect(frontier.root).toBe(tree.root);
    for (let index = 0; index < size; index++) {
      const path = computeRangeHashes(getInclusionRanges(index, size), leaves);
      expect(verifyInclusion(hashLeaf(leaves[index]), index, tree, path)).toBe(true);
      expect(verifyInclusion(hashLeaf('other'), index, tree, path)).toBe(false);
      const proof = computeRangeHashes(getConsistencyRanges(index + 1, size), leaves);
      const earlierTree = { size: index + 1, root: computeRoot(leaves.slice(0, index + 1)) };
      expect(verifyConsistency(earlierTree, tree, proof)).toBe(true);
      expect(verifyConsistency({ ...earlierTree, root: computeRoot(['other']) }, tree, proof)).toBe(false);
    }
  }
});

test('proof length is logarithmic in the tree size, also above 2 ** 32 leaves', () => {
  expect(getInclusionRanges(2 ** 39 + 5, 2 ** 40)).toHaveLength(40);
  expect(getConsistencyRanges(2 ** 39 + 5, 2 ** 40)).toHaveLength(41);
});

test('a signed manifest or handover cannot be parsed as a checkpoint', () => {
  const root = createHash('sha256').digest('hex');
  const manifest = formatManifest({ account: '\n5\n', time: 't', size: 5, root, seqs: [1], withheld: [] });
  for (const text of [manifest, formatHandover('5')])
    expect(() => parseUnverifiedCheckpoint(text)).toThrow(/malformed/);
});

describeWithData('rfc6962-merkle', 'the RFC 6962 vectors', ({ readJson }) => {
  const { leavesHex, rootsHexBySize } = readJson('roots.json');
  const leaves = leavesHex.map((hex) => Buffer.from(hex, 'hex').toString('latin1'));

  test('the root of each tree size equals the published root', () => {
    const frontier = new Frontier();
    const roots = [frontier.root];
    for (const leaf of leaves) {
      frontier.append(hashLeaf(leaf));
      roots.push(frontier.root);
    }
    expect(roots).toEqual(rootsHexBySize);
  });

  test.each(readJson('inclusion.json'))(
    'inclusion $name',
    ({ leafIdx, treeSize, root, leafHash: leaf, proof, wantErr }) => {
      const path = (proof ?? []).map(decodeHash);
      expect(verifyInclusion(decodeHash(leaf), leafIdx, { size: treeSize, root: decodeHash(root) }, path)).toBe(
        !wantErr,
      );
      if (!wantErr && decodeHash(root) === rootsHexBySize[treeSize])
        expect(computeRangeHashes(getInclusionRanges(leafIdx, treeSize), leaves)).toEqual(path);
    },
  );

  test.each(readJson('consistency.json'))('consistency $name', ({ size1, size2, root1, root2, proof, wantErr }) => {
    const hashes = (proof ?? []).map(decodeHash);
    expect(
      verifyConsistency({ size: size1, root: decodeHash(root1) }, { size: size2, root: decodeHash(root2) }, hashes),
    ).toBe(!wantErr);
    if (!wantErr) expect(computeRangeHashes(getConsistencyRanges(size1, size2), leaves)).toEqual(hashes);
  });
});

describeWithData('signed-notes', 'the signed-note vectors', ({ readJson }) => {
  const { signing, valid, invalid } = readJson('notes.json');

  test('signing produces the published verifier key and note', () => {
    const [, name, typedSeed] = /^PRIVATE\+KEY\+([^+]+)\+\w{8}\+(.+)$/.exec(signing.publishedTestSignerKey);
    const der = Buffer.concat([
      Buffer.from('302e020100300506032b657004220420', 'hex'),
      Buffer.from(typedSeed, 'base64').subarray(1),
    ]);
    const key = createPrivateKey({ key: der, format: 'der', type: 'pkcs8' });
    expect(deriveVerifierKey(name, key)).toEqual(signing.verifierKey);
    expect(signNote(signing.text, name, key)).toEqual(signing.note);
  });

  test.each(valid)('accepts: $name', ({ note, verifierKeys }) => {
    expect(verifyNote(note, verifierKeys).text).toBe(note.slice(0, note.indexOf('\n— ')));
  });

  test.each(invalid)('rejects: $name', ({ note, verifierKeys, error }) => {
    expect(() => verifyNote(note, verifierKeys)).toThrow(
      error === 'no verifiable signatures' ? 'not signed by a trusted key' : error,
    );
  });

  test("another log's checkpoints verify, and match its leaves", () => {
    const { verifierKey, leavesUtf8, checkpoints } = readJson('checkpoints.json');
    const frontier = new Frontier();
    for (const { origin, size, note } of checkpoints) {
      if (size > 0) frontier.append(hashLeaf(leavesUtf8[size - 1]));
      expect(verifyCheckpoint(note, [verifierKey])).toEqual({ origin, size, root: frontier.root });
      expect(note.startsWith(formatCheckpoint({ origin, size, root: frontier.root }))).toBe(true);
    }
  });
});
