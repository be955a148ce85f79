import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

/** A mock payment service. It does not deduplicate: every request that it does not decline is a new charge. */
export class PaymentService {
  /** The amounts that were charged, by payment id. */
  readonly charges = new Map<string, number[]>();
  declinedCount = 0;
  resetCount = 0;
  url = '';
  private readonly server = createServer((request, response) => {
    this.handleRequest(request, response).catch(() => response.destroy());
  });

  /** `onCharge` is called with the caller's process id, after the charge and before the response. */
  constructor(
    private readonly getRandom: (limit: number) => number,
    private readonly onCharge: (pid: number) => void,
  ) {}

  async start(): Promise<void> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  [Symbol.dispose](): void {
    this.server.close().closeAllConnections();
  }

  private async handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { payment, amount, pid } = (await json(request)) as { payment: string; amount: number; pid: number };
    await sleep(this.getRandom(20));
    const percentile = this.getRandom(100);
    if (percentile < 5) {
      this.declinedCount++;
      return void response.writeHead(402).end();
    }
    this.charges.getOrInsert(payment, []).push(amount);
    this.onCharge(pid);
    if (percentile >= 7) return void response.end(JSON.stringify({ payment }));
    this.resetCount++;
    response.destroy();
  }
}
