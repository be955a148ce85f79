import { hash } from 'node:crypto';

// The platform-specific functions of the Merkle tree. The console's build replaces this file with a browser version.

export const encodeHash = (digest: string): string => Buffer.from(digest, 'hex').toString('base64');
export const decodeHash = (text: string): string => Buffer.from(text, 'base64').toString('hex');

export function computeSha256(text: string): string {
  return hash('sha256', text, 'hex');
}

/** The reused input of `hashNode`: the RFC 6962 prefix 0x01, followed by the two 32-byte child hashes. */
const nodeInput = Buffer.alloc(65, 1);

export function hashNode(left: string, right: string): string {
  nodeInput.write(left + right, 1, 'hex');
  return hash('sha256', nodeInput, 'hex');
}
