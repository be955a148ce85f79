// An independent verifier, written from docs/verifying.md and the RFCs. It shares no code with the product.
import { createHash, createPublicKey, verify } from 'node:crypto';
import jcs from 'canonicalize';

const computeSha256 = (...parts) => parts.reduce((hash, part) => hash.update(part), createHash('sha256')).digest();
const hashChildren = (left, right) => computeSha256(Buffer.from([1]), left, right);

export const toReferenceLeaf = ({ data, datasalt, ...rest }) => jcs(rest);
export const computeReferenceDigest = ({ data, datasalt }) => computeSha256(datasalt + jcs(data)).toString('hex');

export function computeReferenceRoot(leaves) {
  if (leaves.length === 1) return computeSha256(Buffer.from([0]), leaves[0]);
  const splitIndex = 2 ** Math.ceil(Math.log2(leaves.length) - 1);
  return hashChildren(
    computeReferenceRoot(leaves.slice(0, splitIndex)),
    computeReferenceRoot(leaves.slice(splitIndex)),
  );
}

/** Computes the root from an inclusion proof (RFC 9162, 2.1.3.2). Returns base64, or undefined if it is too short. */
export function computeRootFromProof(record, size, hashes) {
  let [index, lastIndex, hash] = [record.seq, size - 1, computeReferenceRoot([toReferenceLeaf(record)])];
  for (const sibling of hashes.map((text) => Buffer.from(text, 'base64'))) {
    if (index % 2 === 1 || index === lastIndex) {
      hash = hashChildren(sibling, hash);
      while (index % 2 === 0 && index > 0) [index, lastIndex] = [index >> 1, lastIndex >> 1];
    } else hash = hashChildren(hash, sibling);
    [index, lastIndex] = [index >> 1, lastIndex >> 1];
  }
  return lastIndex === 0 ? hash.toString('base64') : undefined;
}

/** Returns the text lines of the signed `note`, or undefined if `verifierKey` did not sign it. */
export function verifyNoteLines(note, verifierKey) {
  const [, name, keyId, encodedKey] = /^([^+]+)\+(\w{8})\+(.+)$/.exec(verifierKey);
  const prefixedKey = Buffer.from(encodedKey, 'base64');
  const [text, signatureLine] = note.split('\n\n');
  const signature = Buffer.from(signatureLine.replace(`— ${name} `, ''), 'base64');
  const key = createPublicKey({
    format: 'jwk',
    key: { kty: 'OKP', crv: 'Ed25519', x: prefixedKey.subarray(1).toString('base64url') },
  });
  const keyIdMatches = [computeSha256(`${name}\n`, prefixedKey), signature].every(
    (bytes) => bytes.toString('hex', 0, 4) === keyId,
  );
  return keyIdMatches && verify(null, Buffer.from(`${text}\n`), key, signature.subarray(4))
    ? text.split('\n')
    : undefined;
}
