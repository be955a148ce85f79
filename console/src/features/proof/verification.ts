import { ed25519 } from '@noble/curves/ed25519.js';
import { toCanonicalJson } from '../../../../src/domain/json.js';
import { parseUnverifiedCheckpoint } from '../../../../src/domain/proof/checkpoint.js';
import { hashLeaf, verifyInclusion, type TreeHead } from '../../../../src/domain/proof/merkle.js';
import { decodeVerifierKey, parseNote } from '../../../../src/domain/proof/note-format.js';
import type { StoredRecord } from '../../../../src/domain/record/record.js';
import type { Replies } from '../../../../src/domain/replies.js';
import { buildUrl, fetchJson, fetchText } from '../../api.js';
import { computeSha256, decodeHash } from './browser-hashing.js';

interface VerifiedCheckpoint extends TreeHead {
  key: string;
}

/** Fetches the latest checkpoint. Throws unless it is signed by the ledger's latest published verifier key. */
export async function fetchVerifiedCheckpoint(): Promise<VerifiedCheckpoint> {
  const note = await fetchText('GET', '/v1/checkpoint');
  const key = (await fetchJson<Replies['SignerPage']>('GET', '/v1/verifier-keys')).items.at(-1)?.key ?? '';
  const verifierKey = decodeVerifierKey(key);
  const signedNote = parseNote(note, 'The checkpoint');
  const [signature] = signedNote.getSignatures(verifierKey);
  if (
    !signature ||
    !ed25519.verify(signature, new TextEncoder().encode(signedNote.text), verifierKey.typedKey.subarray(1))
  )
    throw new Error("The checkpoint has no valid signature for the ledger's verifier key.");
  return { ...parseUnverifiedCheckpoint(signedNote.text), key };
}

/** Verifies the displayed record's data digest, and its inclusion proof against the latest checkpoint. */
export async function verifyRecordProof(record: StoredRecord): Promise<VerifiedCheckpoint & { hashCount: number }> {
  const { data, datasalt, ...hashedFields } = record;
  if (data !== undefined && computeSha256((datasalt ?? '') + toCanonicalJson(data)) !== hashedFields.datadigest)
    throw new Error("The record's data does not match its digest.");
  const checkpoint = await fetchVerifiedCheckpoint();
  const proofUrl = buildUrl('/v1/proofs/inclusion', { seq: record.seq, size: checkpoint.size });
  const { hashes } = await fetchJson<Replies['Proof']>('GET', proofUrl);
  if (!verifyInclusion(hashLeaf(toCanonicalJson(hashedFields)), record.seq, checkpoint, hashes.map(decodeHash)))
    throw new Error("The inclusion proof does not match the checkpoint's root hash.");
  return { ...checkpoint, hashCount: hashes.length };
}
