import { isIPv6 } from 'node:net';
import { EventStoreDBClient, type EndPoint } from '@eventstore/db-client';
import { GossipClient } from '@eventstore/db-client/generated/gossip_grpc_pb.js';
import type { MemberInfo } from '@eventstore/db-client/generated/gossip_pb.js';
import { ServerFeaturesClient } from '@eventstore/db-client/generated/serverfeatures_grpc_pb.js';
import sharedMessages from '@eventstore/db-client/generated/shared_pb.js';
import { Channel, Metadata } from '@grpc/grpc-js';
import { getErrorCode } from '../../../domain/errors.js';
import { describeCallError } from './client-errors.js';
import { loadSecureContext, type ConnectionSettings } from './connection-settings.js';
import { NodeCredentials } from './node-credentials.js';

const DEFAULT_GOSSIP_TIMEOUT_SECONDS = 2;
const DEFAULT_KEEPALIVE_MS = 10_000;
/** The server stores events of up to 16 MiB. */
const MAX_MESSAGE_BYTES = 17 * 1024 * 1024;

/** One gRPC channel to one node. */
export class NodeConnection {
  /** The node's `host:port`. */
  readonly target: string;
  private readonly credentials: NodeCredentials;
  private readonly channel: Channel;
  private channelClient: EventStoreDBClient | undefined;

  constructor(
    readonly endpoint: EndPoint,
    private readonly settings: ConnectionSettings,
  ) {
    this.target = formatEndpoint(endpoint);
    // A node that the cluster advertises may present a certificate for a host in the URL. This grants nothing new,
    // because the holder of that certificate can already direct the client to any address.
    const urlHosts = settings.hosts.map(({ address }) => address);
    const aliases = urlHosts.includes(endpoint.address) ? [] : urlHosts;
    this.credentials = new NodeCredentials(loadSecureContext(settings), endpoint.address, aliases);
    const { keepAliveInterval = DEFAULT_KEEPALIVE_MS, keepAliveTimeout = DEFAULT_KEEPALIVE_MS } = settings;
    this.channel = new Channel(`dns:${this.target}`, this.credentials, {
      'grpc.keepalive_time_ms': keepAliveTimeout < 0 ? -1 : keepAliveInterval,
      'grpc.keepalive_timeout_ms': keepAliveTimeout,
      'grpc.max_receive_message_length': MAX_MESSAGE_BYTES,
      'grpc.use_local_subchannel_pool': 1,
    });
  }

  get client(): EventStoreDBClient {
    return (this.channelClient ??= new ChannelClient(this.channel, this.endpoint, this.settings));
  }

  /** True if the TLS settings of this client and of the node do not match, which a retry cannot correct. */
  get hasTlsMismatch(): boolean {
    const { handshakeError } = this.credentials;
    return handshakeError !== undefined && !/^(ECONNRESET|EPIPE|ETIMEDOUT)$/.test(String(getErrorCode(handshakeError)));
  }

  /** Returns the members of the cluster, as this node sees them. */
  readGossip(): Promise<MemberInfo[]> {
    const client = new GossipClient(this.target, this.credentials, { channelOverride: this.channel });
    return new Promise((resolve, reject) => {
      client.read(new sharedMessages.Empty(), new Metadata(), this.createCallOptions(), (error, clusterInfo) =>
        error ? reject(error) : resolve(clusterInfo.getMembersList()),
      );
    });
  }

  /** Returns undefined if the node does not report its version. */
  readServerVersion(): Promise<string | undefined> {
    const client = new ServerFeaturesClient(this.target, this.credentials, { channelOverride: this.channel });
    return new Promise((resolve) => {
      client.getSupportedMethods(new sharedMessages.Empty(), new Metadata(), this.createCallOptions(), (error, reply) =>
        resolve(error ? undefined : reply.getEventStoreServerVersion()),
      );
    });
  }

  /** Returns this node's address, followed by the cause of `error`. */
  describeError(error: unknown): string {
    return `${this.target}: ${describeCallError(error, this.credentials)}`;
  }

  /** Fails the pending calls. No call may be started afterwards. */
  close(): void {
    // The client creates a call some microtasks after it is asked to. On a closed channel, that rejection is unhandled.
    setImmediate(() => {
      this.channel.close();
      this.credentials.destroySockets();
    });
  }

  private createCallOptions(): { deadline: number } {
    return { deadline: Date.now() + 1000 * (this.settings.gossipTimeout ?? DEFAULT_GOSSIP_TIMEOUT_SECONDS) };
  }
}

/** The official client on a given channel, without its own discovery and reconnection. */
class ChannelClient extends EventStoreDBClient {
  constructor(channel: Channel, endpoint: EndPoint, { connectionName, tls }: ConnectionSettings) {
    super({ endpoint, connectionName }, { insecure: tls === false });
    this.getChannel = () => Promise.resolve(channel);
    this.handleError = () => Promise.resolve();
  }
}

export function formatEndpoint({ address, port }: EndPoint): string {
  return `${isIPv6(address) ? `[${address}]` : address}:${port}`;
}
