import type { AddressInfo, Server } from 'node:net';
import { buildLocalUrl } from '../config/environment.js';

/** Returns the URL at which this machine reaches `server`, or undefined if it is not listening yet. */
export function getListeningUrl(server: Server, host: string): string | undefined {
  return server.listening ? buildLocalUrl(host, (server.address() as AddressInfo).port) : undefined;
}
