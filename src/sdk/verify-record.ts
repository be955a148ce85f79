import { text } from 'node:stream/consumers';
import { decodeHash } from '../domain/proof/hashing.js';
import { hashLeaf, verifyInclusion } from '../domain/proof/merkle.js';
import { parseExportedRecord } from '../domain/proof/parse-record.js';
import { verifyCheckpoint } from '../domain/proof/signed-note.js';
import { verifyHandoverChain } from '../domain/proof/signers.js';
import { createRecordFailure } from '../domain/proof/verification-failure.js';
import type { LedgerRecord } from '../domain/record/record.js';
import type { Replies } from '../domain/replies.js';
import type { HttpClient } from './http-client.js';

export async function verifyRecord(
  client: HttpClient,
  record: LedgerRecord,
  trustedKey: string,
): Promise<{ size: number; checkpoint: string }> {
  const { leaf } = parseExportedRecord(record, record.seq);
  const checkpoint = await text(await client.download('/v1/checkpoint'));
  const { items: signers } = await client.get<Replies['SignerPage']>('/v1/verifier-keys');
  const tree = verifyCheckpoint(checkpoint, [verifyHandoverChain(trustedKey, signers)]);
  const proof =
    record.seq < tree.size
      ? await client.get<Replies['Proof']>('/v1/proofs/inclusion', { seq: record.seq, size: tree.size })
      : undefined;
  if (proof && verifyInclusion(hashLeaf(leaf), record.seq, tree, proof.hashes.map(decodeHash)))
    return { size: tree.size, checkpoint };
  throw createRecordFailure(record.seq, 'fails its inclusion proof against the signed checkpoint');
}
