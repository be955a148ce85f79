import { isIP, type Socket } from 'node:net';
import { checkServerIdentity, connect, type SecureContext } from 'node:tls';
import { CallCredentials, ChannelCredentials, type experimental } from '@grpc/grpc-js';

/**
 * Secures and tracks the sockets of one gRPC channel. The credentials of grpc-js send an IP address as the TLS server
 * name, which RFC 6066 forbids and Node.js rejects. They also leave the socket to an unresponsive node open.
 */
export class NodeCredentials extends ChannelCredentials {
  /** True if the node has accepted a TCP connection. */
  hasConnected = false;
  /** The error of the last failed TLS handshake. grpc-js reports only the error of the last address that it tried. */
  handshakeError: Error | undefined;
  private readonly sockets = new Set<Socket>();
  private isClosed = false;

  /** The certificate must be valid for `host` or for one of `aliases`. Without `secureContext`, TLS is not used. */
  constructor(
    private readonly secureContext: SecureContext | undefined,
    private readonly host: string,
    private readonly aliases: readonly string[],
  ) {
    super();
  }

  destroySockets(): void {
    this.isClosed = true;
    for (const socket of this.sockets) socket.destroy();
  }

  override _isSecure(): boolean {
    return this.secureContext !== undefined;
  }

  override _equals(other: ChannelCredentials): boolean {
    return other === this;
  }

  override _createSecureConnector(): experimental.SecureConnector {
    return {
      connect: (socket) => this.secureSocket(socket),
      waitForReady: () => Promise.resolve(),
      getCallCredentials: () => CallCredentials.createEmpty(),
      destroy: () => undefined,
    };
  }

  private async secureSocket(tcpSocket: Socket): Promise<experimental.SecureConnectResult> {
    if (this.isClosed) throw new Error('The channel is closed.');
    this.hasConnected = true;
    const { secureContext, host, aliases } = this;
    if (!secureContext) return { socket: this.trackSocket(tcpSocket), secure: false };

    const socket = connect({
      socket: tcpSocket,
      secureContext,
      servername: isIP(host) ? undefined : host,
      ALPNProtocols: ['h2'],
      rejectUnauthorized: true,
      checkServerIdentity: (_serverName, certificate) =>
        aliases.some((alias) => !checkServerIdentity(alias, certificate))
          ? undefined
          : checkServerIdentity(host, certificate),
    });
    await new Promise((resolve, reject) => {
      this.trackSocket(socket)
        .once('secureConnect', resolve)
        .on('error', (error) => {
          if (!socket.authorized) this.handshakeError = error;
          reject(error);
        })
        .once('close', () => reject(new Error('The socket closed during the TLS handshake.')));
    });
    this.handshakeError = undefined;
    return { socket, secure: true };
  }

  private trackSocket(socket: Socket): Socket {
    this.sockets.add(socket);
    return socket.once('close', () => this.sockets.delete(socket));
  }
}
