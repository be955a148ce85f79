import type { EndPoint } from '@eventstore/db-client';
import gossipMessages, { type MemberInfo } from '@eventstore/db-client/generated/gossip_pb.js';
import { ConnectionError } from './client-errors.js';
import type { ConnectionSettings } from './connection-settings.js';
import { formatEndpoint, NodeConnection } from './node-connection.js';

const NO_LEADER = 'knows no leader (the cluster is in an election, or has no quorum)';

/**
 * Finds the leader by gossip. All nodes are asked in parallel, so that an unresponsive node delays nothing. The
 * majority decides, because a deposed leader can still name itself.
 */
export class LeaderDiscovery {
  /** The members in the latest gossip. A DNS name in the URL may lead only to the node that is unresponsive. */
  private members: EndPoint[] = [];
  private pendingRound: Promise<EndPoint> | undefined;

  constructor(private readonly settings: ConnectionSettings) {}

  /** Concurrent calls share one round of gossip. Throws a ConnectionError if no leader is known. */
  findLeader(): Promise<EndPoint> {
    return (this.pendingRound ??= this.runRound().finally(() => (this.pendingRound = undefined)));
  }

  private async runRound(): Promise<EndPoint> {
    const nodes = new Map([...this.settings.hosts, ...this.members].map((node) => [formatEndpoint(node), node]));
    const connections = [...nodes.values()].map((node) => new NodeConnection(node, this.settings));
    /** The leader that each responding node names, grouped by its address. The key is empty for no leader. */
    const votes = new Map<string, (EndPoint | undefined)[]>();
    const causes = connections.map(({ target }) => `${target}: no response yet`);
    const majority = Promise.withResolvers<undefined>();

    const requests = connections.map(async (connection, index) => {
      try {
        const members = await connection.readGossip();
        this.members = members.flatMap((member) => getEndpoint(member) ?? []);
        const leader = getEndpoint(members.find(isLiveLeader));
        const voteCount = votes.getOrInsert(leader ? formatEndpoint(leader) : '', []).push(leader);
        causes[index] = `${connection.target}: ${leader ? `names ${formatEndpoint(leader)} as the leader` : NO_LEADER}`;
        if (voteCount > connections.length / 2) majority.resolve(undefined);
      } catch (error) {
        causes[index] = connection.describeError(error);
      }
    });
    await Promise.race([majority.promise, Promise.all(requests)]);
    for (const connection of connections) connection.close();

    const [leader] = [...votes.values()].toSorted((left, right) => right.length - left.length)[0] ?? [];
    if (leader) return leader;
    throw new ConnectionError(causes.join('; '), !connections.every(({ hasTlsMismatch }) => hasTlsMismatch));
  }
}

function isLiveLeader(member: MemberInfo): boolean {
  return member.getIsAlive() && member.getState() === gossipMessages.MemberInfo.VNodeState.LEADER;
}

function getEndpoint(member: MemberInfo | undefined): EndPoint | undefined {
  const endpoint = member?.getHttpEndPoint();
  return endpoint && { address: endpoint.getAddress(), port: endpoint.getPort() };
}
