import type { Principal } from '../../domain/access/roles.js';

/** Each key can add this fraction of a commit to a batch that is already full. */
const GUARANTEED_LOAD = 1 / 16;
/** A smaller remainder is the rounding error of loads whose sum is 1. */
const MIN_CAPACITY = 1e-9;

export interface ScheduledRequest {
  principal: Principal;
  /** The estimated fraction of one full commit that the request takes. */
  load: number;
}

/** The load that each key name has added to one batch. */
export type BatchLoads = Map<string, number>;

/** Queues requests by the name of their key. The keys take turns, and the requests of one key keep their order. */
export class RequestScheduler<Request extends ScheduledRequest> {
  /** The order of the entries is the order of the turns. No queue is empty. */
  private readonly queues = new Map<string, Request[]>();

  get isEmpty(): boolean {
    return this.queues.size === 0;
  }

  add(request: Request): void {
    const queue = this.queues.get(request.principal.name);
    if (queue) queue.push(request);
    else this.queues.set(request.principal.name, [request]);
  }

  remove(request: Request): void {
    const queue = this.queues.get(request.principal.name) ?? [];
    const index = queue.indexOf(request);
    if (index >= 0) queue.splice(index, 1);
    if (queue.length === 0) this.queues.delete(request.principal.name);
  }

  /** Puts `requests` back at the front of their queues. */
  restore(requests: readonly Request[]): void {
    for (const [keyName, restored] of Map.groupBy(requests, ({ principal }) => principal.name))
      this.queues.set(keyName, restored.concat(this.queues.get(keyName) ?? []));
  }

  /** Returns true if `take` would return a request. */
  canTake(capacity: number, loads: BatchLoads = new Map()): boolean {
    if (capacity >= MIN_CAPACITY) return !this.isEmpty;
    return this.queues.entries().some(([keyName, [request]]) => !!request && isGuaranteed(keyName, request, loads));
  }

  /** Removes requests until their load reaches `capacity`, then those within their key's guarantee. Updates `loads`. */
  take(capacity: number, loads: BatchLoads, maxCount: number): Request[] {
    const requests: Request[] = [];
    // The iterator also visits a reinserted entry, which makes the loop a round robin.
    for (const [keyName, queue] of this.queues) {
      if (requests.length >= maxCount) break;
      const [request] = queue;
      if (!request || (capacity < MIN_CAPACITY && !isGuaranteed(keyName, request, loads))) continue;
      requests.push(request);
      capacity -= request.load;
      loads.set(keyName, (loads.get(keyName) ?? 0) + request.load);
      queue.shift();
      this.queues.delete(keyName);
      if (queue.length > 0) this.queues.set(keyName, queue);
    }
    return requests;
  }
}

function isGuaranteed(keyName: string, { load }: ScheduledRequest, loads: BatchLoads): boolean {
  return (loads.get(keyName) ?? 0) + load <= GUARANTEED_LOAD;
}
