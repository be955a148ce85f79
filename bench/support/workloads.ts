import { ID_PLACEHOLDER } from './load.js';

export const ACCOUNT_COUNT = 5000;
const WORDS = 'quote invoice draft refund format rule missing total currency image path summary'.split(' ');

let seed = 1;
/** Returns a pseudorandom integer in [0, `bound`). The fixed seed makes the workloads reproducible. */
function generateInt(bound: number): number {
  seed = (seed * 48271) % 2147483647;
  return seed % bound;
}

const generateWords = (count: number): string =>
  Array.from({ length: count }, () => WORDS[generateInt(WORDS.length)]).join(' ');
const toAccountId = (index: number): string => `account-${index}`;

export function createAccounts(): object[] {
  return Array.from({ length: ACCOUNT_COUNT }, (_, index) => ({
    id: toAccountId(index),
    name: `Customer ${index} ${generateWords(1)}`,
    facts: { seats: generateInt(500) },
  }));
}

/** Each workload generates one or more events of about 300 bytes, whose ids start with its argument. */
export const workloads = {
  gates: (id: string): object[] => [
    {
      type: generateInt(10) === 0 ? 'gate.blocked' : 'gate.passed',
      id,
      account: toAccountId(generateInt(ACCOUNT_COUNT)),
      time: new Date(Date.UTC(2026, 7, 24) + generateInt(86_400_000)).toISOString(),
      data: {
        gate: `gate-${generateInt(12)}`,
        task: `quote:${generateInt(100_000)}`,
        reason: generateWords(10),
        evidence: { file: `out/${generateWords(1)}-${generateInt(1000)}.md`, ms: generateInt(900) },
      },
    },
  ],
  proposals: (proposal: string): object[] => {
    const args = { days: generateInt(90), note: generateWords(8) };
    const proposalData = { proposal, action: 'extend_access', summary: generateWords(10), arguments: args };
    return [
      { type: 'proposal.made', account: toAccountId(generateInt(ACCOUNT_COUNT)), data: proposalData },
      { type: 'gate.passed', data: { proposal, gate: `gate-${generateInt(12)}`, reason: generateWords(24) } },
      { type: 'proposal.reviewed', data: { proposal, score: 5, outOf: 5, notes: generateWords(24) } },
      { type: 'decision.made', data: { proposal, decision: 'approve', by: 'lead', comment: generateWords(22) } },
      { type: 'resolution.executed', data: { proposal, arguments: args, result: generateWords(14) } },
    ].map((event, index) => ({ ...event, id: `${proposal}-${index}` }));
  },
};

export type Workload = keyof typeof workloads;

/** Returns the request bodies of each client. Together, their events are distributed over all accounts. */
export function createBodies(workload: Workload, clientCount: number, eventsPerRequest: number): string[][] {
  const eventsPerClient = Math.max(100, 4 * eventsPerRequest, Math.ceil(10_000 / clientCount / 5) * 5);
  return Array.from({ length: clientCount }, () => {
    const events: object[] = [];
    while (events.length < eventsPerClient) events.push(...workloads[workload](`${ID_PLACEHOLDER}-${events.length}`));
    return Array.from({ length: Math.floor(events.length / eventsPerRequest) }, (_, index) => {
      const batch = events.slice(index * eventsPerRequest, (index + 1) * eventsPerRequest);
      return JSON.stringify(eventsPerRequest === 1 ? batch[0] : batch);
    });
  });
}
