import { sha256 } from '@noble/hashes/sha2.js';

// The browser build aliases hashing.ts to this file. Web Crypto is unsuitable: it is asynchronous and requires TLS.

export const encodeHash = (hash: string): string => Uint8Array.fromHex(hash).toBase64();
export const decodeHash = (text: string): string => Uint8Array.fromBase64(text).toHex();
export const computeSha256 = (text: string): string => sha256(new TextEncoder().encode(text)).toHex();
export const hashNode = (left: string, right: string): string =>
  sha256(Uint8Array.fromHex(`01${left}${right}`)).toHex();
