import { once } from 'node:events';
import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { LedgerError, type ErrorCode, type ProblemDetails } from '../../domain/errors.js';
import { VerificationFailure, type Finding } from '../../domain/proof/verification-failure.js';

export type HostFunctions<Host> = Record<keyof Host, (argument: never) => Promise<unknown>>;

/** Calls a function of the host on the thread that started the task. */
export type HostCaller<Host extends HostFunctions<Host>> = <Name extends keyof Host>(
  name: Name,
  argument: Parameters<Host[Name]>[0],
) => Promise<Awaited<ReturnType<Host[Name]>>>;

/** A result that can be copied between threads, which would otherwise lose the class of an error. */
export type Outcome<Value> =
  { value: Value } | { problem: [ErrorCode, string, ProblemDetails] } | { finding: Finding } | { error: unknown };

interface HostCall<Host extends HostFunctions<Host>> {
  name: keyof Host;
  argument: Parameters<Host[keyof Host]>[0];
  replyPort: MessagePort;
}

/** Returns the default export of a worker's file, which `WorkerPool` calls. */
export function defineWorkerTask<Input, Output, Host extends HostFunctions<Host> = object>(
  runTask: (input: Input, callHost: HostCaller<Host>) => Output | Promise<Output>,
): (message: { input: Input; port: MessagePort }) => Promise<Outcome<Output>> {
  return ({ input, port }) => captureOutcome(() => runTask(input, (name, argument) => callHost(port, name, argument)));
}

async function callHost<Value>(port: MessagePort, name: PropertyKey, argument: unknown): Promise<Value> {
  const { port1: receivingPort, port2: replyPort } = new MessageChannel();
  port.postMessage({ name, argument, replyPort }, [replyPort]);
  const [outcome] = (await once(receivingPort, 'message')) as [Outcome<Value>];
  receivingPort.close();
  return unwrapOutcome(outcome);
}

export function serveHostCalls<Host extends HostFunctions<Host>>(port: MessagePort, host: Host): void {
  port.on('message', ({ name, argument, replyPort }: HostCall<Host>) => {
    void captureOutcome(() => host[name](argument)).then((outcome) => replyPort.postMessage(outcome));
  });
}

async function captureOutcome<Value>(callback: () => Value | Promise<Value>): Promise<Outcome<Value>> {
  try {
    return { value: await callback() };
  } catch (error) {
    if (error instanceof LedgerError) return { problem: [error.code, error.message, error.details] };
    return error instanceof VerificationFailure ? { finding: error.finding } : { error };
  }
}

export function unwrapOutcome<Value>(outcome: Outcome<Value>): Value {
  if ('value' in outcome) return outcome.value;
  if ('problem' in outcome) throw new LedgerError(...outcome.problem);
  throw 'finding' in outcome ? new VerificationFailure(outcome.finding.message, outcome.finding.seq) : outcome.error;
}
