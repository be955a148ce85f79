import { randomUUID } from 'node:crypto';
import { getErrorMessage, UserError } from '../../domain/errors.js';
import { assertValidEvent } from '../spool/append-or-spool.js';
import { EventRecorder } from '../spool/event-recorder.js';
import { printWarning, type Options } from '../support/output.js';
import { runTracedCommand } from './trace-command.js';

export async function handleRun(job: string, command: string[], { account, json }: Options<'account'>): Promise<void> {
  if (command[0] === '') throw new UserError('The command is empty.');
  const envelope = { run: randomUUID(), account };
  await assertValidEvent({ ...envelope, type: 'run.started', data: { job } });
  const recorder = new EventRecorder();
  const { exitCode, signal, recordingError, outputError } = await runTracedCommand(job, command, envelope, recorder);
  recorder.printWarnings();
  if (recordingError !== undefined)
    printWarning(`A part of this run could not be recorded: ${getErrorMessage(recordingError)}`);
  if (outputError !== undefined)
    printWarning(`The command's output could not be written: ${getErrorMessage(outputError)}`);
  // The JSON goes to standard error, because standard output carries the child process's output.
  if (json) console.error(JSON.stringify({ run: envelope.run, job, exitCode, spooled: recorder.spooledCount }));
  process.exitCode = exitCode;
  // Re-raises SIGINT, because a shell aborts its script on Ctrl-C only if the child was terminated by that signal.
  if (signal === 'SIGINT') process.kill(process.pid, signal);
}
