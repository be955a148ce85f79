import { randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import { ServerCredentials, type Server } from '@grpc/grpc-js';
import type { AfterAppendHook } from './append.js';
import { createCertificate, type Certificate } from './certificate.js';
import { MockCluster, type ClusterSettings } from './cluster.js';
import type { Fault } from './fault-queue.js';
import { NodeRelay } from './relay.js';
import { createGrpcServer } from './server.js';

export type { Fault };
export interface EventStoreMockOptions extends Partial<ClusterSettings> {
  nodes?: number;
  tls?: boolean;
  /** The subject alternative names of the nodes' certificate. */
  altNames?: string;
}

const HOST = 'localhost';
const DEFAULT_SETTINGS: ClusterSettings = {
  advertisedHost: HOST,
  maxAppendBytes: 256 * 1024 * 1024,
  maxEventBytes: 16 * 1024 * 1024 - 10_000,
  serverVersion: '26.0.3',
};

/** An in-memory EventStoreDB cluster on the loopback address, for the unmodified gRPC client. */
export class EventStoreMock {
  /** Awaited between the commit and the response. Not called for a conflict or a duplicate batch. */
  afterAppend?: AfterAppendHook;
  readonly #servers: Server[] = [];
  readonly #relays: NodeRelay[] = [];

  private constructor(
    private readonly cluster: MockCluster,
    private readonly certificate?: Certificate,
  ) {}

  static async start({
    nodes = 1,
    tls = false,
    altNames = `DNS:${HOST}`,
    ...settings
  }: EventStoreMockOptions = {}): Promise<EventStoreMock> {
    const certificate = tls ? await createCertificate(altNames) : undefined;
    const cluster = new MockCluster({ ...DEFAULT_SETTINGS, ...settings }, tls ? `gatebook:${randomUUID()}` : undefined);
    const mock = new EventStoreMock(cluster, certificate);
    for (let nodeIndex = 0; nodeIndex < nodes; nodeIndex++) {
      const credentials = certificate
        ? ServerCredentials.createSsl(null, [{ private_key: certificate.key, cert_chain: certificate.pem }])
        : ServerCredentials.createInsecure();
      const server = createGrpcServer(cluster, nodeIndex, (stream) => mock.afterAppend?.(stream));
      mock.#servers.push(server);
      const port = await promisify(server.bindAsync.bind(server))(`127.0.0.1:0`, credentials);
      if (nodes > 1) mock.#relays.push(new NodeRelay());
      cluster.ports.push((await mock.#relays[nodeIndex]?.listen(port)) ?? port);
    }
    return mock;
  }

  get ports(): readonly number[] {
    return this.cluster.ports;
  }

  get url(): string {
    const hosts = this.cluster.ports.map((port) => `${HOST}:${port}`).join(',');
    return this.certificate
      ? `esdb://${this.cluster.credentials}@${hosts}?tlsCAFile=${this.certificate.file}`
      : `esdb://${hosts}?tls=false`;
  }

  /** Returns all stored events of `stream`, including those that a deletion or its metadata hides from readers. */
  getEvents(stream: string): { id: string; type: string; data: Buffer; metadata: Buffer }[] {
    return this.cluster.store.getEvents(stream).map(({ id, type, data, metadata }) => ({ id, type, data, metadata }));
  }

  /** Injects `fault` into the next `callCount` calls that it applies to. `unavailable` applies to appends and reads. */
  injectFault(fault: Fault, callCount = 1): void {
    this.cluster.faults.add(fault, callCount);
  }

  /** Elects the next node as leader. The followers stop replicating at the current position. */
  changeLeader(): void {
    this.cluster.changeLeader();
  }

  /** Suspends the leader of a cluster without closing its connections. `changeLeader` then elects another node. */
  freezeLeader(): void {
    this.#relays[this.cluster.leaderIndex]?.setPaused(true);
  }

  /** Resumes the frozen nodes, which then receive the bytes that were sent to them in the meantime. */
  resumeNodes(): void {
    for (const relay of this.#relays) relay.setPaused(false);
  }

  setQuorum(hasQuorum: boolean): void {
    this.cluster.hasQuorum = hasQuorum;
  }

  setDown(isDown: boolean): void {
    this.cluster.isDown = isDown;
  }

  /** Empties the data of the event at `revision` and keeps its other fields, as the server's redaction does. */
  redactEvent(stream: string, revision: number): void {
    const event = this.cluster.store.getEvents(stream)[revision];
    if (!event) throw new RangeError(`${stream} has no revision ${revision}.`);
    event.data = Buffer.alloc(0);
  }

  /** Truncates `stream` to its first `eventCount` events, as restoring an older backup would. */
  truncateStream(stream: string, eventCount: number): void {
    this.cluster.store.getEvents(stream).splice(eventCount);
  }

  async stop(): Promise<void> {
    for (const relay of this.#relays) relay.close();
    for (const server of this.#servers) server.forceShutdown();
    await this.certificate?.remove();
  }
}
