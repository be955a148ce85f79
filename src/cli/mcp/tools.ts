import { randomUUID } from 'node:crypto';
import type { CallToolResult, McpServer } from '@modelcontextprotocol/server';
import type { LRUCache } from 'lru-cache';
import { z } from 'zod';
import type { AuditRow } from '../../domain/audit/audit-row.js';
import type { Lesson } from '../../domain/error-ledger/responses.js';
import { AlreadyClaimed, NotApproved, Refusal, Unreachable } from '../../sdk/errors.js';
import type { Gatebook } from '../../sdk/gatebook.js';
import { path } from '../../sdk/path.js';
import { postProposal } from '../../sdk/proposals/propose.js';
import { toAgentClaim, toAgentStatus } from './agent-status.js';

const proposalIdSchema = z.string().describe('The id that propose_action returned');
const argumentsSchema = z.record(z.string(), z.unknown());
/** MCP clients time out after 60 seconds by default. */
const waitSecondsSchema = z.number().int().min(0).max(50).default(0);

/**
 * Registers only writer tools. No tool decides a proposal or records an account, whatever roles the API key has.
 * `lookupTerms` maps an account's id to the term that last found it.
 */
export function registerTools(server: McpServer, gatebook: Gatebook, lookupTerms: LRUCache<string, string>): void {
  server.registerTool(
    'lookup_account',
    {
      description:
        'Finds one account and its facts. If several match, ask the user which one; never choose one or invent an id.',
      inputSchema: z.object({ term: z.string().describe("The customer's name, as they gave it") }),
    },
    ({ term }) =>
      runTool(async () => {
        const { id, name, facts } = await gatebook.lookUp(term);
        lookupTerms.set(id, term);
        return { id, name, facts };
      }),
  );

  server.registerTool(
    'propose_action',
    {
      description:
        'Proposes an action on an account. Policies are evaluated immediately; the result explains any block. ' +
        'It never permits the action: call claim_action before you act.',
      inputSchema: z.object({
        account: z.string().describe('The id that lookup_account returned'),
        action: z.string().describe('The action name, such as issue_refund'),
        arguments: argumentsSchema.describe('The exact arguments that you will pass to the action'),
        summary: z.string().describe('The justification, shown to the approver'),
        id: z
          .string()
          .optional()
          .describe(
            'A stable id for this one action, such as refund-TICKET_NUMBER. ' +
              'A repeated call with the same id resumes the proposal instead of making a second one',
          ),
        supersedes: z.string().optional().describe('The id of your earlier proposal, which this one replaces'),
      }),
    },
    ({ id = randomUUID(), ...fields }) =>
      runTool(async () =>
        toAgentStatus(await postProposal(gatebook, { ...fields, id, lookupTerm: lookupTerms.get(fields.account) })),
      ),
  );

  server.registerTool(
    'check_decision',
    {
      description:
        "Returns a proposal's status, waiting up to waitSeconds for a decision. " +
        'It never permits the action: call claim_action before you act.',
      inputSchema: z.object({ proposal: proposalIdSchema, waitSeconds: waitSecondsSchema }),
      annotations: { readOnlyHint: true },
    },
    ({ proposal, waitSeconds }, { mcpReq: { signal } }) =>
      runTool(async () => {
        const query = { wait: waitSeconds > 0 ? `${waitSeconds}s` : undefined };
        const request = { method: 'GET', path: path`/v1/proposals/${proposal}`, query, signal } as const;
        return toAgentStatus(await gatebook.call<AuditRow>(request));
      }),
  );

  server.registerTool(
    'claim_action',
    {
      description:
        'Claims the right to make one attempt at an approved action, waiting up to waitSeconds for the approval. ' +
        'Call it immediately before you act, and act only if it returns "claimed": true.',
      inputSchema: z.object({ proposal: proposalIdSchema, waitSeconds: waitSecondsSchema }),
    },
    ({ proposal, waitSeconds }, { mcpReq: { signal } }) =>
      runTool(async () => toAgentClaim(await gatebook.claim(proposal, { timeoutMs: waitSeconds * 1000, signal }))),
  );

  server.registerTool(
    'report_outcome',
    {
      description:
        'Records the outcome of executing a proposal. Report each attempt once, even one that was not approved.',
      inputSchema: z.object({
        proposal: proposalIdSchema,
        claim: z.string().optional().describe('The claim that claim_action returned. Omit it only if you had none'),
        outcome: z.enum(['executed', 'failed']).describe('"failed" permits another attempt, unless it is uncertain'),
        uncertain: z
          .boolean()
          .optional()
          .describe('True if you cannot tell whether the action took effect, as after a timeout or a lost connection'),
        arguments: argumentsSchema.describe('The arguments that you actually passed to the action'),
        detail: z.string().optional().describe('The result, or the reason for the failure'),
      }),
    },
    ({ proposal, detail, ...report }) =>
      runTool(async () => {
        const detailField = report.outcome === 'executed' && !report.uncertain ? 'result' : 'reason';
        const { spooled } = await gatebook.reportOutcome(proposal, { ...report, [detailField]: detail });
        // A failed read must not look like a failed report, which the model would repeat.
        const row = spooled ? undefined : await gatebook.proposal(proposal).catch(() => undefined);
        if (row) return toAgentStatus(row);
        return { proposal, spooled, next: 'The report is accepted. Do not repeat the action or the report.' };
      }),
  );

  server.registerTool(
    'read_lessons',
    {
      description: 'Returns the rules that were added after earlier errors. Read them before you start.',
      annotations: { readOnlyHint: true },
    },
    () =>
      runTool(async () => {
        const lessons = await gatebook.all<Lesson>('/v1/lessons');
        return { lessons: lessons.map(({ title, rule, correctedTo }) => ({ title, rule: correctedTo ?? rule })) };
      }),
  );
}

/** Runs `handler`. An expected error is returned as a tool error, so that the model can react to it. */
async function runTool(handler: () => Promise<object>): Promise<CallToolResult> {
  const createContent = (value: object): CallToolResult['content'] => [{ type: 'text', text: JSON.stringify(value) }];
  try {
    return { content: createContent(await handler()) };
  } catch (error) {
    return { isError: true, content: createContent(toAgentError(error)) };
  }
}

/** Rethrows an unexpected `error`. */
function toAgentError(error: unknown): object {
  if (error instanceof NotApproved || error instanceof AlreadyClaimed)
    return { claimed: false, ...toAgentStatus(error.row) };
  if (error instanceof Unreachable)
    return { code: 'unreachable', detail: error.message, next: 'Do not act. Repeat this call later.' };
  if (!(error instanceof Refusal)) throw error;
  const { code, detail, candidates } = error.problem;
  return { code, detail, candidates };
}
