import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

/** A TCP relay in front of one node. Pausing it has the same effect on clients as SIGSTOP on the node's process. */
export class NodeRelay {
  readonly #server = createServer({ noDelay: true });
  /** The peer of each open socket. */
  readonly #peers = new Map<Socket, Socket>();
  #isPaused = false;

  /** Relays a new loopback port to `nodePort`, and returns the new port. */
  async listen(nodePort: number): Promise<number> {
    this.#server.on('connection', (clientSocket) => {
      const nodeSocket = connect({ host: '127.0.0.1', port: nodePort, noDelay: true });
      this.#addSocket(clientSocket, nodeSocket);
      this.#addSocket(nodeSocket, clientSocket);
    });
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return (this.#server.address() as AddressInfo).port;
  }

  /** While paused, connections are accepted and stay open, but their bytes are only buffered. */
  setPaused(isPaused: boolean): void {
    if (isPaused === this.#isPaused) return;
    this.#isPaused = isPaused;
    for (const [socket, peer] of this.#peers) {
      if (isPaused) socket.unpipe(peer);
      else socket.pipe(peer);
    }
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#peers.keys()) socket.destroy();
  }

  #addSocket(socket: Socket, peer: Socket): void {
    this.#peers.set(socket, peer);
    socket
      .on('error', () => undefined)
      .on('close', () => {
        this.#peers.delete(socket);
        peer.destroy();
      });
    if (!this.#isPaused) socket.pipe(peer);
  }
}
