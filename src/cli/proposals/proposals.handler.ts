import type { AuditRow } from '../../domain/audit/audit-row.js';
import { getEnvironmentVariable } from '../../infrastructure/config/environment.js';
import { parseDurationArgument } from '../support/arguments.js';
import { createClient } from '../support/client.js';
import { printResult, type Options, type OutputOptions } from '../support/output.js';
import { parseJsonArgument } from './json-argument.js';
import { EXIT_DENIED, formatClaimStatus, formatProposalLines, getExitCode } from './proposal-report.js';

type ProposeOptions = Options<'id' | 'arguments' | 'summary' | 'supersedes' | 'log' | 'run'>;

export async function handlePropose(account: string, action: string, options: ProposeOptions): Promise<void> {
  const { json, arguments: argumentsJson, run = getEnvironmentVariable('GATEBOOK_RUN'), ...fields } = options;
  const actionArguments = argumentsJson === undefined ? undefined : parseJsonArgument(argumentsJson, '--arguments');
  const row = await createClient().propose({ ...fields, account, action, arguments: actionArguments, run });
  printProposal({ json }, row);
  if (getExitCode(row) === EXIT_DENIED) process.exitCode = EXIT_DENIED;
}

export async function handleProposal(proposal: string, options: Options<'wait'>): Promise<void> {
  const timeoutMs = options.wait === undefined ? 0 : parseDurationArgument(options.wait, '--wait');
  const row = await createClient().waitForApproval(proposal, { timeoutMs });
  printProposal(options, row);
  if (options.wait !== undefined) process.exitCode = getExitCode(row);
}

function printProposal(options: OutputOptions, row: AuditRow): void {
  printResult(options, row, () => [...formatProposalLines(row), formatClaimStatus(row)]);
}
