import type { NewEvent } from '../../src/sdk/new-event.js';

export interface TauBenchUser {
  name: { first_name: string; last_name: string };
  email: string;
  membership: string;
  reservations: string[];
}

/** An OpenAI chat message. */
interface ChatMessage {
  role: 'user' | 'assistant' | 'tool';
  content: string | null;
  tool_calls?: { function: { name: string; arguments: string } }[];
}

export interface TauBenchRun {
  task_id: number;
  trial: number;
  reward: number;
  info: { task: { user_id: string } };
  traj: ChatMessage[];
}

const source = 'tau-bench';
const MUTATING_TOOL_PATTERN = /^(book_|cancel_|update_|send_certificate$)/;

export function toAccountEvent(account: string, { name, email, membership, reservations }: TauBenchUser): NewEvent {
  const data = { name: `${name.first_name} ${name.last_name}`, aliases: [email], facts: { membership, reservations } };
  return { type: 'account.recorded', source, id: `user/${account}`, account, data };
}

/**
 * Converts a run to events. A tool call that modifies the account becomes a proposal and its outcome, and any other
 * call becomes `call.recorded`. No decision is inferred from the chat: a customer's "yes" is not a recorded approval.
 */
export function toRunEvents({ task_id: taskId, trial, reward, info, traj: messages }: TauBenchRun): NewEvent[] {
  const run = `task-${taskId}-trial-${trial}`;
  // Tool-call ids repeat within a run, so calls and results are paired by index.
  const toolResults = messages.filter(({ role }) => role === 'tool').map(({ content }) => content ?? '');
  const toolEvents = messages
    .flatMap((message) => message.tool_calls ?? [])
    .flatMap(({ function: { name: action, arguments: argumentsJson } }, index): NewEvent[] => {
      const input = JSON.parse(argumentsJson) as unknown;
      const output = toolResults[index] ?? '';
      const hasFailed = output.startsWith('Error');
      if (!MUTATING_TOOL_PATTERN.test(action)) {
        return [{ type: 'call.recorded', data: { action, status: hasFailed ? 'error' : 'ok', input, output } }];
      }
      const proposal = `${run}-call-${index}`;
      return [
        { type: 'proposal.made', data: { proposal, action, arguments: input } },
        hasFailed
          ? { type: 'resolution.failed', data: { proposal, arguments: input, reason: output } }
          : { type: 'resolution.executed', data: { proposal, arguments: input, result: output } },
      ];
    });

  const events: NewEvent[] = [
    { type: 'run.started', data: { job: 'airline-agent' } },
    ...toolEvents,
    { type: 'run.finished', data: { exitCode: 0, reward } },
  ];
  // Event ids are deterministic, so a second import is deduplicated.
  return events.map((event, index) => ({ ...event, source, id: `${run}/${index}`, run, account: info.task.user_id }));
}
