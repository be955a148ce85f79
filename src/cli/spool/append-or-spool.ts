import { SYSTEM_PRINCIPAL } from '../../domain/access/roles.js';
import type { Receipt } from '../../domain/record/record.js';
import { getEnvironmentVariable, getSpoolDirectory } from '../../infrastructure/config/environment.js';
import { isRejection } from '../../sdk/errors.js';
import { withIdAndTime, type NewEvent } from '../../sdk/new-event.js';
import { Spool } from '../../sdk/spool/spool.js';
import { printResult, type OutputOptions } from '../support/output.js';
import { EventRecorder } from './event-recorder.js';

/** Sends spooled events so that the next command sees them. Connection errors are left for that command to report. */
export async function flushSpool(): Promise<void> {
  let recorder: EventRecorder | undefined;
  try {
    if (new Spool(getSpoolDirectory()).listFiles().length === 0) return;
    recorder = new EventRecorder();
    await recorder.connectAndFlush();
  } catch {
    // The command may need neither the service nor an API key.
  }
  recorder?.printWarnings();
}

/**
 * Appends an event and returns its receipt, or spools it and returns undefined if the service is unavailable.
 * Throws if the service rejects the event, or if an event that would be spooled fails local validation.
 */
export async function appendOrSpool(input: NewEvent): Promise<Receipt | undefined> {
  const event = withIdAndTime({ ...input, run: input.run ?? getEnvironmentVariable('GATEBOOK_RUN') });
  const recorder = new EventRecorder();
  try {
    return await (await recorder.connectAndFlush()).append(event);
  } catch (error) {
    if (isRejection(error)) throw error;
    await assertValidEvent(event);
    recorder.lastFailure = { error, atMs: Date.now() };
    recorder.spoolEvents([event]);
    return undefined;
  } finally {
    recorder.printWarnings();
  }
}

export async function assertValidEvent(event: NewEvent): Promise<void> {
  const { validateEvent } = await import('../../domain/events/uncommitted-event.js');
  validateEvent(event, SYSTEM_PRINCIPAL);
}

/** Appends or spools `event`, and prints which of the two happened. */
export async function recordAndPrint(event: NewEvent, options: OutputOptions): Promise<void> {
  const receipt = await appendOrSpool(event);
  const message = receipt ? `Recorded ${event.type} at seq ${receipt.seq}.` : `Spooled ${event.type}.`;
  printResult(options, receipt ?? { spooled: true }, () => [message]);
}
