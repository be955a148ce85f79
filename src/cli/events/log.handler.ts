import type { NewEvent } from '../../sdk/new-event.js';
import { recordAndPrint } from '../spool/append-or-spool.js';
import type { Options } from '../support/output.js';

type LogOptions = Options<'account' | 'run'> & { gate: string };

export async function handleLog(
  action: string,
  rawTarget: string,
  status: string,
  rawMessage: string | undefined,
  options: LogOptions,
): Promise<void> {
  const { gate, account, run } = options;
  // Imported here, because this module is part of the start-up bundle of every command.
  const { maskSecrets } = await import('../../domain/masking/mask-secrets.js');
  const { target, message } = maskSecrets({ target: rawTarget, message: rawMessage });
  // A task is an id, which must equal the one that `gatebook gate run` records.
  const verdict = { gate, task: rawTarget.trim() === '' ? undefined : rawTarget, reason: message, status };
  const event: NewEvent =
    action === 'gate:block' || action === 'gate:pass'
      ? { type: action === 'gate:block' ? 'gate.blocked' : 'gate.passed', data: verdict }
      : { type: 'call.recorded', data: { action, target, status, message } };
  await recordAndPrint({ ...event, account, run }, options);
}
