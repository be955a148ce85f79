import { decodeHash, encodeHash } from './hashing.js';
import type { TreeHead } from './merkle.js';
import { VerificationFailure } from './verification-failure.js';

// C2SP checkpoints (c2sp.org/tlog-checkpoint).

export interface Checkpoint extends TreeHead {
  origin: string;
}

const CHECKPOINT_PATTERN = /^(.+)\n(0|[1-9]\d{0,14})\n([A-Za-z0-9+/]{43}=)\n/;

export function formatCheckpoint({ origin, size, root }: Checkpoint): string {
  return `${origin}\n${size}\n${encodeHash(root)}\n`;
}

/** Parses the checkpoint in `note` without verifying its signature. `label` names the note in error messages. */
export function parseUnverifiedCheckpoint(note: string, label = 'The checkpoint'): Checkpoint {
  const [, origin, size, root] = CHECKPOINT_PATTERN.exec(note) ?? [];
  if (origin === undefined || root === undefined) throw new VerificationFailure(`${label} is malformed.`);
  return { origin, size: Number(size), root: decodeHash(root) };
}
