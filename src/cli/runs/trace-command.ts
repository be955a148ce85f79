import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { convertProcessSignalToExitCode } from 'node:util';
import { getErrorCode } from '../../domain/errors.js';
import { quoteForMessage } from '../../domain/text.js';
import { spawnWithPipes } from '../../infrastructure/process/spawn-with-pipes.js';
import type { EventRecorder } from '../spool/event-recorder.js';
import { getEnvironmentWithClientKey } from '../support/client.js';
import { RunRecorder } from './run-recorder.js';

export interface TraceResult {
  exitCode: number;
  signal: NodeJS.Signals | null;
  /** The first error that prevented an event from being written to either the ledger or the spool. */
  recordingError?: unknown;
  /** The first error, other than EPIPE, from writing the command's output to stdout or stderr. */
  outputError?: unknown;
}

type PipedChild = ReturnType<typeof spawnWithPipes>;

const FORWARDED_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2'] as const;
const STREAMS = ['stdout', 'stderr'] as const;
/** After a signal, the time to wait for the command's remaining child processes to close the output pipes. */
const CLOSE_TIMEOUT_MS = 500;

/** Runs a command, forwarding its signals and output, and records the run. A ledger failure does not stop it. */
export async function runTracedCommand(
  job: string,
  [program = '', ...args]: readonly string[],
  envelope: { run: string; account?: string },
  recorder: EventRecorder,
): Promise<TraceResult> {
  const runRecorder = new RunRecorder(recorder, envelope);
  const result: TraceResult = { exitCode: 0, signal: null };
  const abortController = new AbortController();
  let subprocess: PipedChild | undefined;
  const handleSignal = (signal: NodeJS.Signals): void => {
    abortController.abort();
    if (!subprocess) result.signal = signal;
    // A terminal already sends SIGINT and SIGQUIT to the whole foreground process group.
    else if (!process.stdin.isTTY || (signal !== 'SIGINT' && signal !== 'SIGQUIT')) subprocess.child.kill(signal);
  };
  // Register the handlers before `run.started` is recorded, so that a signal cannot prevent `run.finished`.
  for (const signal of FORWARDED_SIGNALS) process.on(signal, handleSignal);
  await runRecorder.start(job, program);

  if (result.signal === null) {
    subprocess = spawnWithPipes(program, args, 'inherit', {
      env: { ...getEnvironmentWithClientKey(), GATEBOOK_RUN: envelope.run },
    });
    forwardOutput(subprocess, runRecorder, (error) => (result.outputError ??= error));
    try {
      Object.assign(result, await waitForExit(subprocess, abortController.signal));
    } catch (error) {
      const message = `gatebook: ${quoteForMessage(program)} could not be started (${String(getErrorCode(error))}).\n`;
      process.stderr.write(message);
      runRecorder.addOutput('stderr', Buffer.from(message));
      result.exitCode = getErrorCode(error) === 'ENOENT' ? 127 : 126;
    }
    for (const name of STREAMS) subprocess[name].destroy();
  }
  if (result.signal !== null) result.exitCode = convertProcessSignalToExitCode(result.signal);
  // If the command had been run directly, the write error would have made it fail.
  if (result.outputError !== undefined) result.exitCode ||= 1;
  await runRecorder.finish(result.exitCode, result.signal ?? undefined);
  for (const signal of FORWARDED_SIGNALS) process.off(signal, handleSignal);
  return { ...result, recordingError: runRecorder.recordingError };
}

/** Copies the command's output to this process's streams and to `runRecorder`, and pauses it while either is full. */
function forwardOutput(subprocess: PipedChild, runRecorder: RunRecorder, onError: (error: unknown) => void): void {
  const applyBackpressure = (): void => {
    for (const name of STREAMS)
      subprocess[name][runRecorder.isFull || process[name].writableNeedDrain ? 'pause' : 'resume']();
  };
  runRecorder.onDrain = applyBackpressure;
  for (const name of STREAMS) {
    // If the reader closes its end, close the command's pipe too, as would happen if it were run directly.
    process[name]
      .removeAllListeners('error')
      .on('error', (error: unknown) => {
        subprocess[name].destroy();
        if (getErrorCode(error) !== 'EPIPE') onError(error);
      })
      .on('drain', applyBackpressure);
    subprocess[name].on('data', (chunk: Buffer) => {
      process[name].write(chunk);
      runRecorder.addOutput(name, chunk);
      applyBackpressure();
    });
  }
}

async function waitForExit({ child, closed }: PipedChild, abortSignal: AbortSignal): Promise<TraceResult> {
  const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals | null];
  const interrupted = signal !== null || abortSignal.aborted ? Promise.resolve() : once(abortSignal, 'abort');
  await Promise.race([closed, interrupted.then(() => sleep(CLOSE_TIMEOUT_MS, undefined, { ref: false }))]);
  return { exitCode: code ?? 0, signal };
}
