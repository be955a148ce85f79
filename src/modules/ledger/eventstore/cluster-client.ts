import { setTimeout as sleep } from 'node:timers/promises';
import { NotLeaderError, type EndPoint } from '@eventstore/db-client';
import { getErrorMessage, LedgerError } from '../../../domain/errors.js';
import { StreamIntegrityFailure } from '../../../domain/proof/verification-failure.js';
import { ConnectionError, findSizeError, getErrorType } from './client-errors.js';
import type { ConnectionSettings } from './connection-settings.js';
import { LeaderDiscovery } from './leader-discovery.js';
import { formatEndpoint, NodeConnection } from './node-connection.js';

/** Long enough for an EventStoreDB cluster to elect a leader. */
const RETRY_TIMEOUT_MS = 10_000;
const MAX_RETRY_DELAY_MS = 200;
/** The interval at which a pending call checks whether the cluster has elected another leader. */
const LEADER_CHECK_INTERVAL_MS = 250;
/** A call that is pending for this long counts as an outage. */
const SLOW_CALL_MS = 2000;

type Call<Result> = (connection: NodeConnection) => Promise<Result>;

/** Sends calls to the leader, and retries them through elections and outages. Every call must be idempotent. */
export class ClusterClient {
  private readonly discovery: LeaderDiscovery;
  /** The only host of a URL without discovery. It is used as given, because its advertised address may be private. */
  private readonly directHost: EndPoint | undefined;
  /** The connection for new calls. */
  private connection: NodeConnection | undefined;
  /** The number of pending calls on each connection. A replaced connection is closed when its last call ends. */
  private readonly callCounts = new Map<NodeConnection, number>();
  private readonly pendingCalls = new Set<{ startedAtMs: number; failure?: string }>();
  /** Set if the last call that ended had failed. */
  private lastFailure: string | undefined;
  private isClosed = false;

  constructor(readonly settings: ConnectionSettings) {
    this.discovery = new LeaderDiscovery(settings);
    this.directHost = settings.hosts.length === 1 && !settings.dnsDiscover ? settings.hosts[0] : undefined;
  }

  /** Describes the current outage. Undefined if the last call succeeded, and no pending call is slow or failing. */
  get outageCause(): string | undefined {
    for (const { startedAtMs, failure } of this.pendingCalls) {
      if (failure) return failure;
      if (performance.now() - startedAtMs > SLOW_CALL_MS)
        return this.lastFailure ?? 'EventStoreDB is not available: a call has had no response';
    }
    return this.lastFailure;
  }

  /** Throws `too-large` if the server refuses the size, and `unavailable` if no attempt succeeds. */
  async callLeader<Result>(call: Call<Result>): Promise<Result> {
    const state: { startedAtMs: number; failure?: string } = { startedAtMs: performance.now() };
    this.pendingCalls.add(state);
    try {
      for (let delayMs = 20; ; delayMs = Math.min(2 * delayMs, MAX_RETRY_DELAY_MS)) {
        try {
          const result = await this.attemptCall(call);
          this.lastFailure = undefined;
          return result;
        } catch (error) {
          if (error instanceof StreamIntegrityFailure || error instanceof LedgerError) throw error;
          const isDenied = getErrorType(error) === 'access-denied';
          state.failure = `EventStoreDB ${isDenied ? 'denied access' : 'is not available'}: ${getErrorMessage(error)}`;
          const isFinal = isDenied || (error instanceof ConnectionError && !error.isRetryable);
          if (isFinal || performance.now() - state.startedAtMs > RETRY_TIMEOUT_MS)
            throw new LedgerError('unavailable', (this.lastFailure = state.failure));
        }
        await sleep(delayMs);
      }
    } finally {
      this.pendingCalls.delete(state);
    }
  }

  /** Makes the next call look for the leader again. Pending calls continue. */
  disconnect(): void {
    if (this.connection && !this.callCounts.has(this.connection)) this.connection.close();
    this.connection = undefined;
  }

  close(): void {
    this.isClosed = true;
    this.disconnect();
    for (const connection of this.callCounts.keys()) connection.close();
  }

  private async attemptCall<Result>(call: Call<Result>): Promise<Result> {
    let { connection } = this;
    if (!connection) {
      const leader = this.directHost ?? (this.isClosed ? undefined : await this.discovery.findLeader());
      if (!leader || this.isClosed) throw new ConnectionError('the client is closed', false);
      connection = this.connection ??= new NodeConnection(leader, this.settings);
    }
    this.callCounts.set(connection, (this.callCounts.get(connection) ?? 0) + 1);
    const stopLeaderChecks = this.startLeaderChecks(connection);
    try {
      return await call(connection);
    } catch (error) {
      if (error instanceof StreamIntegrityFailure || getErrorType(error) === 'access-denied') throw error;
      const sizeError = findSizeError(error);
      if (sizeError) throw sizeError;
      this.replaceConnection(connection, error instanceof NotLeaderError ? error.leader : undefined);
      throw new ConnectionError(connection.describeError(error), !connection.hasTlsMismatch);
    } finally {
      stopLeaderChecks();
      this.releaseConnection(connection);
    }
  }

  /** Closes `connection` if another node becomes the leader, because a frozen leader neither responds nor disconnects. */
  private startLeaderChecks(connection: NodeConnection): () => void {
    if (connection.endpoint === this.directHost) return () => undefined;
    let isPending = true;
    const checkLeader = async (): Promise<void> => {
      const leader = await this.discovery.findLeader();
      if (!isPending || formatEndpoint(leader) === connection.target) return;
      this.replaceConnection(connection, leader);
      connection.close();
    };
    const timer = setInterval(() => void checkLeader().catch(() => undefined), LEADER_CHECK_INTERVAL_MS);
    return () => {
      isPending = false;
      clearInterval(timer);
    };
  }

  /** Sends new calls to `leader`, or to the result of a discovery, unless another call has already replaced `failed`. */
  private replaceConnection(failed: NodeConnection, leader: EndPoint | undefined): void {
    if (this.connection === failed) this.connection = leader && new NodeConnection(leader, this.settings);
  }

  private releaseConnection(connection: NodeConnection): void {
    const callCount = (this.callCounts.get(connection) ?? 1) - 1;
    if (callCount > 0) return void this.callCounts.set(connection, callCount);
    this.callCounts.delete(connection);
    if (connection !== this.connection) connection.close();
  }
}
