import { getErrorMessage, UserError } from '../../domain/errors.js';
import { quoteForMessage } from '../../domain/text.js';
import { DAY_MS } from '../../domain/time.js';
import { getEnvironmentVariable, getSpoolDirectory } from '../../infrastructure/config/environment.js';
import { AlreadyClaimed, NotApproved, ToolFailure } from '../../sdk/errors.js';
import type { Approved } from '../../sdk/proposals/guard.js';
import { parseDurationArgument, parseIntegerArgument } from '../support/arguments.js';
import { createClient } from '../support/client.js';
import { EXIT_FINDING, printWarning, toEscapedJson, type Options } from '../support/output.js';
import { runApprovedCommand } from './approved-command.js';
import { EXIT_OUTCOME_UNKNOWN, getExitCode } from './proposal-report.js';

type ExecuteCommandOptions = Options<'wait' | 'action' | 'timeout'> & { uncertainExit?: string[] };

interface ExecutionSummary {
  exitCode: number;
  /** The proposal's status, or the code of the denial. */
  code: string;
  detail: string;
}

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;
/** The longest delay that a timer supports. */
const MAX_TIMEOUT_MS = 24 * DAY_MS;

export async function handleExecute(
  proposal: string,
  command: string[],
  options: ExecuteCommandOptions,
): Promise<void> {
  if (command[0] === '') throw new UserError('The command is empty.');
  const waitMs = options.wait === undefined ? 0 : parseDurationArgument(options.wait, '--wait');
  const timeoutMs = options.timeout === undefined ? undefined : parseDurationArgument(options.timeout, '--timeout');
  if (timeoutMs === 0 || (timeoutMs ?? 0) > MAX_TIMEOUT_MS)
    throw new UserError(
      `--timeout must be more than 0s and at most 24d, not ${quoteForMessage(options.timeout ?? '')}.`,
    );
  const uncertainExitCodes = (options.uncertainExit ?? []).map((code) =>
    parseIntegerArgument(code, '--uncertain-exit'),
  );
  let hasWarned = false as boolean;
  const onError = (error: unknown): void => {
    hasWarned = true;
    printWarning(`The outcome was not recorded: ${getErrorMessage(error)}`);
  };
  const gatebook = createClient({ onError });
  const abortController = new AbortController();
  const { signal } = abortController;
  // The handlers stay registered, so that no signal prevents the release of the claim or the report of the outcome.
  for (const name of STOP_SIGNALS)
    process.on(name, () => abortController.abort(new UserError(`Stopped by ${name}. The command was not run.`)));

  let hasRun = false as boolean;
  const runCommand = (approved: Approved<unknown>): Promise<unknown> => {
    hasRun = true;
    return runApprovedCommand(command, approved, { timeoutMs, uncertainExitCodes, signal });
  };
  const executeOptions = {
    timeoutMs: waitMs,
    action: options.action,
    run: getEnvironmentVariable('GATEBOOK_RUN'),
    signal,
  };
  try {
    const { exitCode, code, detail } = await gatebook.execute(proposal, runCommand, executeOptions).then(() => {
      const detail = hasRun ? '' : 'The action has already been executed, so the command was not run.';
      return { exitCode: 0, code: 'executed', detail };
    }, summarizeError);
    // The summary goes to standard error, because standard output carries the command's output.
    if (options.json)
      console.error(toEscapedJson({ proposal, code, detail, ran: hasRun, spooled: gatebook.spooledCount > 0 }));
    else if (detail !== '') printWarning(detail);
    process.exitCode = exitCode;
  } finally {
    if (gatebook.spooledCount > 0 && !options.json && !hasWarned)
      printWarning(`The outcome is not recorded yet. "gatebook flush" sends it from ${getSpoolDirectory()}.`);
  }
}

function summarizeError(error: unknown): ExecutionSummary {
  if (error instanceof NotApproved || error instanceof AlreadyClaimed)
    return {
      exitCode: getExitCode(error.row),
      code: error.code,
      detail: error.message.replace('the tool', 'the command'),
    };
  if (!(error instanceof ToolFailure)) throw error;
  if (!error.uncertain) return { exitCode: EXIT_FINDING, code: 'failed', detail: error.message };
  const detail = `${error.message} The outcome is unknown. Find out what happened, and run "gatebook resolve".`;
  return { exitCode: EXIT_OUTCOME_UNKNOWN, code: 'outcome_unknown', detail };
}
