import { getClockTime, type LedgerRecord } from '../record/record.js';
import { verifyNote } from './signed-note.js';
import { VerificationFailure } from './verification-failure.js';

/** A signing key of the ledger, which is current from the record at `seq` until the next signer's record. */
export interface Signer {
  /** The verifier key, in signed-note form. */
  key: string;
  origin: string;
  seq: number;
  time: string;
  /** For a rotation: the note, signed by the previous key, that names this key. */
  handover?: string;
  /** For a new origin: the operator's reason. No earlier key authenticates this key. */
  reason?: string;
  /** For a new origin: the last checkpoint of the previous origin, if the log does not extend it. */
  abandoned?: string;
  /** For a new origin: a verification failure that the operator overrode. */
  overridden?: string;
}

export function getSigner(record: LedgerRecord): Signer | undefined {
  const { type, seq, data } = record;
  if (type !== 'ledger.created' && type !== 'ledger.rotated' && type !== 'ledger.restarted') return undefined;
  const time = getClockTime(record);
  const { verifierKey: key = '', origin = '' } = data ?? {};
  if (type === 'ledger.rotated') return { key, origin, seq, time, handover: data?.handover };
  return type === 'ledger.restarted'
    ? { key, origin, seq, time, reason: data?.reason, abandoned: data?.abandoned, overridden: data?.overridden }
    : { key, origin, seq, time };
}

/** The second line is not a number, so a signed handover cannot be parsed as a checkpoint. */
export function formatHandover(nextKey: string): string {
  return `gatebook key handover v1\nnext ${nextKey}\n`;
}

/** Verifies that `key` signed the handover `note`, and returns the next key. */
export function verifyHandover(note: string, key: string): string {
  const { text } = verifyNote(note, [key], 'The handover of the signing key');
  const nextKey = text.slice(text.indexOf('\nnext ') + '\nnext '.length, -1);
  if (text !== formatHandover(nextKey)) throw new VerificationFailure('The handover of the signing key is malformed.');
  return nextKey;
}

/** Verifies each handover after `trustedKey` and returns the latest key. Earlier `signers` are ignored. */
export function verifyHandoverChain(trustedKey: string, signers: readonly Pick<Signer, 'key' | 'handover'>[]): string {
  const trustedIndex = signers.findIndex(({ key }) => key === trustedKey);
  if (trustedIndex < 0) {
    const isSameOrigin = signers.some(({ key }) => key.split('+', 1)[0] === trustedKey.split('+', 1)[0]);
    const hint = isSameOrigin ? ' If the key is from a later rotation, use the key that was current at the time.' : '';
    throw new VerificationFailure(`The trusted key is not one of the signers.${hint}`);
  }
  return signers.slice(trustedIndex + 1).reduce((key, { handover }) => {
    if (handover !== undefined) return verifyHandover(handover, key);
    const message = 'The trusted key does not authenticate the new origin that the ledger started later.';
    throw new VerificationFailure(message);
  }, trustedKey);
}
