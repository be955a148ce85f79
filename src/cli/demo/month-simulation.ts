import { HOUR_MS } from '../../domain/time.js';
import type { RunningService } from '../../modules/bootstrap.js';
import type { DecisionOptions, Gatebook } from '../../sdk/gatebook.js';
import type { NewEvent } from '../../sdk/new-event.js';
import { claimAndReport, reconcileArticles, runImmunityScenario, runRefundScenario } from './scenarios.js';
import { withTemporaryLedger, type ClientFactory } from './temporary-ledger.js';

// Simulates a month at a fictional company that sells training. Its customers and staff are fictional too.

const DAY_COUNT = 30;
const CUSTOMERS = [
  'Banyan Logistics',
  'Kaveri Textiles',
  '青竹教育',
  'Halden & Søn',
  'Orchard Street Clinic',
  'Tidewater Freight',
  'Lumen Analytics',
  'Sahyadri Foods',
  '远山科技',
  'Copperleaf Studio',
  'Meridian Tutors',
  'Northwind Cycles',
];
const GATES = ['task-context', 'quoting-format', 'provenance-marker', 'image-path'];

/**
 * Fills a temporary ledger with a month of events through the public API, then runs `callback`. The ledger's
 * clock is set back during the simulation, so that the recorded times span the month too.
 */
export async function withSimulatedMonth(callback: (service: RunningService) => Promise<void>): Promise<void> {
  let offsetMs = 0;
  const clock = { now: () => Date.now() - offsetMs };
  const setClock = (day: number, hour: number): void =>
    void (offsetMs = ((DAY_COUNT - day) * 24 + 12 - hour) * HOUR_MS);
  setClock(1, 0);
  const simulateMonth = async (getClient: ClientFactory, service: RunningService): Promise<void> => {
    const simulation = new MonthSimulation(await createClients(getClient));
    await simulation.recordAccounts();
    for (let day = 1; day <= DAY_COUNT; day++) {
      setClock(day, 0);
      const isWeekend = [0, 6].includes(new Date(clock.now()).getUTCDay()) && day < DAY_COUNT;
      const caseCount = isWeekend ? 1 : 3 + simulation.getRandomInt(5);
      for (let hour = 1; hour <= caseCount; hour++) {
        setClock(day, hour);
        await simulation.simulateCase(day, hour);
        await simulation.simulateQuote(day, hour);
      }
      setClock(day, 9);
      await simulation.simulateException(day);
      setClock(day, 10);
      if (day === 9) await runImmunityScenario(getClient, simulation.clients.lead);
      if (day === 22) await runRefundScenario(getClient, simulation.clients.lead);
      await simulation.simulateNightlyJobs(day);
    }
    offsetMs = 0;
    await simulation.simulateRunningClaim();
    await callback(service);
  };
  await withTemporaryLedger(simulateMonth, { clock });
}

type Clients = Record<'crm' | 'agent' | 'reviewer' | 'lead' | 'harness' | 'nightly', Gatebook>;

async function createClients(getClient: ClientFactory): Promise<Clients> {
  return {
    crm: await getClient('crm', 'registrar'),
    agent: await getClient('agent', 'writer'),
    reviewer: await getClient('reviewer', 'writer'),
    lead: await getClient('support-lead', 'approver'),
    harness: await getClient('harness', 'writer'),
    nightly: await getClient('nightly', 'writer'),
  };
}

class MonthSimulation {
  private seed = 7;
  private refundCount = 0;

  constructor(readonly clients: Clients) {}

  /** Returns an integer in [0, upperBound) from a seeded Lehmer generator, so that the sequence is reproducible. */
  getRandomInt(upperBound: number): number {
    return (this.seed = (this.seed * 48271) % 2147483647) % upperBound;
  }

  async recordAccounts(): Promise<void> {
    const items = CUSTOMERS.map((name, index) => {
      const seats = 5 + this.getRandomInt(60);
      const plan = index % 3 ? 'Team' : 'Enterprise';
      const facts = { value: seats * 12_000, seats, consumedPercent: this.getRandomInt(100), plan };
      return { id: `deal-${101 + index}`, name, facts };
    });
    await this.clients.crm.post('/v1/accounts', { items });
  }

  async simulateCase(day: number, hour: number): Promise<void> {
    const { agent, reviewer, lead } = this.clients;
    const proposal = `case-${1000 + day * 10 + hour}`;
    const days = 7 * (1 + this.getRandomInt(4));
    const amount = 3000 * (1 + this.getRandomInt(12));
    const isRefund = this.getRandomInt(3) === 0;
    const refundSummary = `Refund ₹${amount.toLocaleString('en-IN')} for seats that were never used`;
    const extensionSummary = `Extend access by ${days} days after a delayed start`;
    const request = isRefund
      ? { action: 'issue_refund', summary: refundSummary, arguments: { amount } }
      : { action: 'extend_access', summary: extensionSummary, arguments: { days } };
    const account = `deal-${101 + this.getRandomInt(CUSTOMERS.length)}`;
    await agent.append({ type: 'proposal.made', account, data: { proposal, ...request } });
    const exceedsLimit = isRefund && amount > 24_000;
    const violations = exceedsLimit ? ['A refund above ₹24,000 needs the finance team'] : [];
    const score = exceedsLimit ? 2 : 4 + this.getRandomInt(2);
    const verdict = { gate: 'refund-policy', proposal, reason: violations[0] };
    await reviewer.append([
      { type: exceedsLimit ? 'gate.blocked' : 'gate.passed', data: verdict },
      { type: 'proposal.reviewed', data: { proposal, score, outOf: 5, violations } },
    ]);
    if (day === DAY_COUNT) return;
    const skipsApproval = day === 17 && hour === 1;
    const comment = exceedsLimit ? 'Passed to the finance team.' : undefined;
    if (!skipsApproval) await lead.decide(proposal, exceedsLimit ? 'reject' : 'approve', comment);
    if ((exceedsLimit && !skipsApproval) || (day === DAY_COUNT - 2 && hour === 1)) return;
    if (skipsApproval)
      await agent.append({ type: 'resolution.executed', data: { proposal, arguments: request.arguments } });
    else await claimAndReport(agent, proposal, day === 25 && hour === 1 ? { arguments: { days: 90 } } : {});
  }

  /** On some days, adds a refund that takes one of the less common paths. */
  async simulateException(day: number): Promise<void> {
    const { agent, lead } = this.clients;
    const proposal = `refund-${day}`;
    const timeout = { outcome: 'failed', uncertain: true, reason: 'The payment provider timed out' } as const;
    const stepsByDay: Partial<Record<number, () => Promise<unknown>>> = {
      // The approval is never used, and expires.
      6: () => Promise.resolve(),
      14: async () => {
        await claimAndReport(agent, proposal, timeout);
        await lead.resolveOutcome(proposal, 'executed', { comment: "The provider's dashboard shows the refund." });
      },
      20: () => claimAndReport(agent, proposal),
      27: () => claimAndReport(agent, proposal, timeout),
      28: () => claimAndReport(agent, proposal, { outcome: 'failed', reason: 'The card has been closed' }),
      // The worker crashes after its claim, which then times out.
      29: () => agent.claim(proposal),
    };
    const runSteps = stepsByDay[day];
    if (!runSteps) return;
    const edit = { arguments: { amount: 6000 }, comment: 'Only two of the seats were unused.' };
    await this.proposeAndApproveRefund(proposal, day === 20 ? edit : {});
    await runSteps();
  }

  async simulateRunningClaim(): Promise<void> {
    await this.proposeAndApproveRefund('refund-today', {});
    await this.clients.agent.claim('refund-today');
  }

  private async proposeAndApproveRefund(id: string, decision: DecisionOptions): Promise<void> {
    const account = CUSTOMERS[this.refundCount++] ?? '';
    const summary = 'Refund ₹9,000 for three seats that were never used';
    await this.clients.agent.propose({ id, account, action: 'issue_refund', arguments: { amount: 9000 }, summary });
    await this.clients.lead.decide(id, 'approve', decision);
  }

  async simulateQuote(day: number, hour: number): Promise<void> {
    const task = `quote:${day * 10 + hour}`;
    const reason = `Rule A: "₹${12_000 * (9 + this.getRandomInt(30))}" is not grouped like ₹1,20,000`;
    const block = { gate: 'quoting-format', task, reason };
    const reachesBlockLimit = day === DAY_COUNT - 1 && hour === 1;
    const blockCount = reachesBlockLimit ? 3 : Number(this.getRandomInt(day < 12 ? 2 : 6) === 0);
    const blocks = Array.from({ length: blockCount }, (): NewEvent => ({ type: 'gate.blocked', data: block }));
    const verdicts = GATES.map((gate): NewEvent => {
      if (reachesBlockLimit && gate === block.gate) return { type: 'gate.released', data: block };
      return { type: 'gate.passed', data: { gate, task } };
    });
    await this.clients.harness.append([...blocks, ...verdicts]);
  }

  async simulateNightlyJobs(day: number): Promise<void> {
    const { agent, harness, nightly } = this.clients;
    const item = `H${day}`;
    const run = `digest-${day}`;
    const hasFailed = day === DAY_COUNT;
    const measures = { length: 4000 + this.getRandomInt(3000), images: 3, leftovers: 0 };
    const lastOutput = hasFailed
      ? { stream: 'stderr', text: 'The channel answered: draft not found\n' }
      : { stream: 'stdout', text: 'Published\n' };
    const events: NewEvent[] = [
      { type: 'run.started', data: { job: 'publish-digest' } },
      { type: 'run.output', data: { stream: 'stdout', text: `Rendering ${item}\nUploading 3 images\n` } },
      { type: 'snapshot.taken', data: { item, channel: 'blog', measures } },
      { type: 'publish.attempted', data: { item, channel: 'blog', outcome: hasFailed ? 'uncertain' : 'published' } },
      { type: 'run.output', data: lastOutput },
      { type: 'run.finished', data: { exitCode: hasFailed ? 1 : 0 } },
    ];
    await nightly.append(events.map((event) => ({ ...event, run })));
    if (day < DAY_COUNT - 3)
      await nightly.append([
        { type: 'run.started', run: `sync-${day}`, data: { job: 'crm-sync' } },
        { type: 'run.finished', run: `sync-${day}`, data: { exitCode: 0 } },
      ]);
    if (day === 18) {
      const entry = {
        title: 'An extension without approval',
        scene: 'The agent retried after a timeout, and skipped the approval step',
        rootCause: 'The retry began at the tool call, not at the proposal',
      };
      await harness.append({ type: 'error.logged', data: { error: 'E-002', ...entry } });
    }
    if (day === DAY_COUNT - 1)
      await agent
        .append({ type: 'proposal.made', account: '', data: { proposal: 'case-lost', action: 'issue_refund' } })
        .catch(() => undefined);

    const articles = Array.from({ length: day + 2 }, (_, index) => `H${index + 1}`);
    const getArticlesExcept = (...excludedKeys: (string | false)[]): string[] =>
      articles.filter((key) => !excludedKeys.includes(key));
    await reconcileArticles(nightly, {
      drafts: articles,
      queue: getArticlesExcept(day > 12 && day < 16 && 'H12', day > 25 && 'H26', day > 28 && 'H30'),
      series: [...getArticlesExcept(day > 27 && 'H29'), ...(day > 27 ? ['H-29'] : [])],
    });
  }
}
