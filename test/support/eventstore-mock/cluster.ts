import { randomUUID } from 'node:crypto';
import { status, type Metadata } from '@grpc/grpc-js';
import { FaultQueue } from './fault-queue.js';
import { gossip, GrpcError, shared, type Gossip } from './protocol.js';
import { MemoryStore } from './store.js';

export interface ClusterSettings {
  /** The address of every node in gossip and in redirects. A real server advertises its IP address by default. */
  advertisedHost: string;
  maxAppendBytes: number;
  maxEventBytes: number;
  serverVersion: string;
}

/** The state that all nodes share. A node is identified by its index in `ports`. */
export class MockCluster {
  readonly store = new MemoryStore();
  readonly faults = new FaultQueue();
  readonly ports: number[] = [];
  isDown = false;
  /** Without a quorum there is no leader: gossip names none, appends get no response, and reads are refused. */
  hasQuorum = true;
  leaderIndex = 0;
  #followerPosition = Infinity;

  /** `credentials` is `user:password`. If it is undefined, calls are not authenticated, as in the server's insecure mode. */
  constructor(
    readonly settings: ClusterSettings,
    readonly credentials?: string,
  ) {}

  /** Elects the next node. Followers are current until the first election, and then stay at the latest election. */
  changeLeader(): void {
    this.leaderIndex = (this.leaderIndex + 1) % this.ports.length;
    this.#followerPosition = this.store.position;
  }

  getReplicatedPosition(nodeIndex: number): number {
    return nodeIndex === this.leaderIndex ? Infinity : this.#followerPosition;
  }

  /** Throws if the cluster is down, the credentials are wrong, or a follower gets a `requires-leader` call. */
  authorizeCall(nodeIndex: number, headers: Metadata): void {
    this.#assertAvailable();
    if (this.credentials && headers.get('authorization')[0] !== `Basic ${btoa(this.credentials)}`) {
      throw new GrpcError(status.UNAUTHENTICATED, 'The user or the password is wrong.');
    }
    if (!this.hasQuorum) throw new GrpcError(status.UNAVAILABLE, 'The server is not ready.');
    if (nodeIndex !== this.leaderIndex && headers.get('requires-leader')[0] === 'true') {
      throw new GrpcError(status.NOT_FOUND, 'This node is not the leader.', {
        exception: 'not-leader',
        'leader-endpoint-host': this.settings.advertisedHost,
        'leader-endpoint-port': String(this.ports[this.leaderIndex]),
      });
    }
  }

  getClusterInfo(): Gossip.ClusterInfo {
    this.#assertAvailable();
    const { LEADER, FOLLOWER, UNKNOWN } = gossip.MemberInfo.VNodeState;
    const members = this.ports.map((port, nodeIndex) =>
      new gossip.MemberInfo()
        .setInstanceId(new shared.UUID().setString(randomUUID()))
        .setState(!this.hasQuorum ? UNKNOWN : nodeIndex === this.leaderIndex ? LEADER : FOLLOWER)
        .setIsAlive(true)
        .setHttpEndPoint(new gossip.EndPoint().setAddress(this.settings.advertisedHost).setPort(port)),
    );
    return new gossip.ClusterInfo().setMembersList(members);
  }

  #assertAvailable(): void {
    if (this.isDown) throw new GrpcError(status.UNAVAILABLE, 'The server is not ready.');
  }
}
