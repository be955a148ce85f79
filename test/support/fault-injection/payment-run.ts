import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AuditRow } from '../../../src/domain/audit/audit-row.js';
import type { Replies } from '../../../src/domain/replies.js';
import { isServiceUnavailable } from '../../../src/sdk/errors.js';
import { Gatebook } from '../../../src/sdk/gatebook.js';
import { ADMIN_KEY, FaultInjector } from './fault-injector.js';
import { createRandom } from './fault-run.js';
import { PaymentService } from './payment-service.js';

export interface PaymentPlan {
  seed: number;
  paymentCount: number;
  workerCount: number;
  /** How many times a service instance is killed. */
  instanceKillCount: number;
  compileCacheDirectory?: string;
}

export interface PaymentReport {
  executedCount: number;
  /** The payments whose status is `outcome_unknown`, by whether the payment service charged them. */
  unknownCounts: { charged: number; notCharged: number };
  paidTwiceCount: number;
  claimCount: number;
  declinedCount: number;
  resetCount: number;
  workerKillCount: number;
  instanceKillCount: number;
  /** The number of `guard` calls, by their result or the name of their error. */
  callCounts: Record<string, number>;
  /** Empty if no payment was charged twice, and each is `executed` with one charge or `outcome_unknown`. */
  findings: string[];
}

const WORKER_PATH = 'test/support/fault-injection/payment-worker.js';
const CONFIG = "policies: { pay: { claimTimeout: 3s, approve: [{ name: always, when: 'true' }] } }";
/** The percentage of calls during which the worker is killed at a random time, and of charges after which it is. */
const RANDOM_KILL_PERCENT = 10;
const CHARGE_KILL_PERCENT = 5;
const MAX_ROUND_COUNT = 100;

const getPaymentId = (index: number): string => `payment-${index}`;
const getAmount = (index: number): number => 100 + index;

/** Makes guarded payments from workers on two instances, while workers and instances are killed with SIGKILL. */
export async function runPayments(plan: PaymentPlan): Promise<PaymentReport> {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'gatebook-payments-'));
  const configFile = join(directory.path, 'gatebook.yaml');
  writeFileSync(configFile, CONFIG);
  await using injector = new FaultInjector();
  await injector.start({ ...plan, instances: 2, eventstore: false, configFile });
  await using run = new PaymentRun(plan, injector, directory.path);
  return await run.run();
}

class PaymentRun {
  private readonly getRandom: (limit: number) => number;
  private readonly payments: PaymentService;
  private readonly workers = new Map<number, ChildProcess>();
  private readonly callCounts: Record<string, number> = {};
  private workerKey = '';
  private workerKillCount = 0;
  private instanceKillCount = 0;
  private lastCallMs = 50;

  constructor(
    private readonly plan: PaymentPlan,
    private readonly injector: FaultInjector,
    private readonly directory: string,
  ) {
    this.getRandom = createRandom(plan.seed);
    this.payments = new PaymentService(createRandom(plan.seed + 1), (pid) => {
      const worker = [...this.workers.values()].find((candidate) => candidate.pid === pid);
      // The first charge always kills its worker, so that even a short run has a crash after a payment.
      if (this.payments.charges.size === 1 || this.getRandom(100) < CHARGE_KILL_PERCENT) this.killWorker(worker);
    });
  }

  async run(): Promise<PaymentReport> {
    await this.payments.start();
    const admin = this.createClient(ADMIN_KEY);
    await admin.append({ type: 'account.recorded', account: 'customer', data: { name: 'Customer' } });
    this.workerKey = (await admin.post<Replies['NewKey']>('/v1/keys', { name: 'worker', roles: ['writer'] })).key;

    const indexes = Array.from({ length: this.plan.paymentCount }, (_, index) => index);
    // Each payment is queued twice in a row, so that two workers race for it.
    await this.processQueue(indexes.flatMap((index) => [index, index]));
    let rows = await this.readRows();
    for (let round = 0; round < MAX_ROUND_COUNT; round++) {
      const isFinished = indexes.every((index) => isFinalRow(rows.get(getPaymentId(index))));
      // The payments with an unknown outcome are replayed too, which must not charge them again.
      await this.processQueue(indexes.filter((index) => rows.get(getPaymentId(index))?.status !== 'executed'));
      await sleep(isFinished ? 0 : 1000);
      rows = await this.readRows();
      if (isFinished && rows.values().every(isFinalRow)) break;
    }
    return this.createReport(indexes, rows);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const runningWorkers = [...this.workers.values()].filter((worker) => worker.kill('SIGKILL'));
    await Promise.all(runningWorkers.map((worker) => once(worker, 'exit')));
    this.payments[Symbol.dispose]();
  }

  /** The payment of a killed worker is queued again, as a job queue would do. */
  private async processQueue(queue: number[]): Promise<void> {
    const runWorker = async (_: unknown, slot: number): Promise<void> => {
      for (let index; (index = queue.shift()) !== undefined;) {
        this.killInstanceIfDue(index);
        const result = await this.callWorker(slot, index);
        this.callCounts[result] = (this.callCounts[result] ?? 0) + 1;
        if (result === 'killed') queue.unshift(index);
      }
    };
    await Promise.all(Array.from({ length: this.plan.workerCount }, runWorker));
  }

  private async callWorker(slot: number, index: number): Promise<string> {
    const worker = await this.getWorker(slot);
    const { instances } = this.injector;
    const startMs = performance.now();
    const isKilled = this.getRandom(100) < RANDOM_KILL_PERCENT;
    const timer = isKilled ? setTimeout(() => this.killWorker(worker), this.getRandom(this.lastCallMs)) : undefined;
    worker.send({ id: getPaymentId(index), amount: getAmount(index), url: instances[slot % instances.length]?.url });
    const result = await this.waitForMessage(worker);
    clearTimeout(timer);
    if (result === 'returned') this.lastCallMs = Math.ceil(performance.now() - startMs);
    return result;
  }

  private async getWorker(slot: number): Promise<ChildProcess> {
    const current = this.workers.get(slot);
    if (current?.connected && !current.killed) return current;
    const env = {
      GATEBOOK_KEY: this.workerKey,
      PAYMENT_URL: this.payments.url,
      SPOOL_DIRECTORY: this.getSpoolDirectory(slot),
    };
    const worker = fork(WORKER_PATH, { env, execArgv: [] });
    this.workers.set(slot, worker);
    if ((await this.waitForMessage(worker)) !== 'ready') throw new Error(`The worker in slot ${slot} did not start.`);
    return worker;
  }

  /** Returns the worker's next message, or `killed` if it exits first. */
  private async waitForMessage(worker: ChildProcess): Promise<string> {
    const abortController = new AbortController();
    const { signal } = abortController;
    const hasExited = once(worker, 'exit', { signal }).then(([exitCode]) => {
      if (!worker.killed) this.injector.findings.push(`A worker exited unexpectedly with ${String(exitCode)}.`);
      return ['killed'];
    });
    const [message] = await Promise.race([once(worker, 'message', { signal }), hasExited]);
    abortController.abort();
    return String(message);
  }

  private killWorker(worker: ChildProcess | undefined): void {
    if (worker && !worker.killed && worker.kill('SIGKILL')) this.workerKillCount++;
  }

  /** Kills the instances alternately, at even intervals of the payments. */
  private killInstanceIfDue(index: number): void {
    const { paymentCount, instanceKillCount } = this.plan;
    if (index < ((this.instanceKillCount + 1) * paymentCount) / (instanceKillCount + 1)) return;
    const { instances } = this.injector;
    this.injector.killInstance(instances[this.instanceKillCount++ % instances.length]);
  }

  /** Delivers every spooled outcome, as the next start of each worker would, and reads all rows. */
  private async readRows(): Promise<Map<string | null, AuditRow>> {
    for (;;) {
      try {
        await this.createClient(ADMIN_KEY).get('/health/ready');
        for (let slot = 0; slot < this.plan.workerCount; slot++)
          await this.createClient(this.workerKey, this.getSpoolDirectory(slot)).flush();
        const rows = await Array.fromAsync(this.createClient(ADMIN_KEY).auditRows());
        return new Map(rows.map((row) => [row.proposal, row]));
      } catch (error) {
        if (!isServiceUnavailable(error) || this.injector.findings.length > 0) throw error;
        await sleep(200);
      }
    }
  }

  private createReport(indexes: readonly number[], rows: ReadonlyMap<string | null, AuditRow>): PaymentReport {
    const { charges, declinedCount, resetCount } = this.payments;
    const findings = [...this.injector.findings];
    const unknownCounts = { charged: 0, notCharged: 0 };
    for (const index of indexes) {
      const id = getPaymentId(index);
      const row = rows.get(id);
      const amounts = charges.get(id) ?? [];
      if (row?.status === 'outcome_unknown') unknownCounts[amounts.length > 0 ? 'charged' : 'notCharged']++;
      const hasValidCharges =
        amounts.length === 0 ? row?.status !== 'executed' : amounts.length === 1 && amounts[0] === getAmount(index);
      if (!isFinalRow(row) || !hasValidCharges || row?.gaps.length !== 0)
        findings.push(`${id}: ${JSON.stringify({ status: row?.status, gaps: row?.gaps, amounts })}`);
    }
    findings.push(...Object.keys(this.callCounts).filter((result) => result.startsWith('wrong result')));
    return {
      executedCount: [...rows.values()].filter(({ status }) => status === 'executed').length,
      unknownCounts,
      paidTwiceCount: [...charges.values()].filter((amounts) => amounts.length > 1).length,
      claimCount: rows.values().reduce((sum, { claims }) => sum + claims.length, 0),
      declinedCount,
      resetCount,
      workerKillCount: this.workerKillCount,
      instanceKillCount: this.instanceKillCount,
      callCounts: this.callCounts,
      findings,
    };
  }

  private getSpoolDirectory(slot: number): string {
    return join(this.directory, `spool-${slot}`);
  }

  private createClient(key: string, spoolDirectory = this.directory): Gatebook {
    return new Gatebook({ url: this.injector.instances[0]?.url, key, spoolDirectory, retryForMs: 0 });
  }
}

function isFinalRow(row: AuditRow | undefined): boolean {
  return row?.status === 'executed' || row?.status === 'outcome_unknown';
}
