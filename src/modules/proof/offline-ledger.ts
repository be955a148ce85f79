import { systemClock } from '../../domain/clock.js';
import { Config } from '../../domain/config/config.js';
import { parseUnverifiedCheckpoint, type Checkpoint } from '../../domain/proof/checkpoint.js';
import type { LogHead } from '../../domain/proof/log-head.js';
import type { ServiceSettings } from '../../infrastructure/config/settings.js';
import { createLogger } from '../../infrastructure/logger.js';
import { LedgerRuntime } from '../ledger/ledger-runtime.js';
import type { LedgerStorage } from '../ledger/storage.js';

/** Opens the log at the verified `head` for a maintenance command, whose events need no append handler. */
export function openOfflineLedger(storage: LedgerStorage, settings: ServiceSettings, head: LogHead): LedgerRuntime {
  const options = { settings, config: new Config(), clock: systemClock, logger: createLogger('silent'), handlers: [] };
  const ledger = new LedgerRuntime(storage, options);
  ledger.headTracker.advance(head);
  return ledger;
}

/** Returns the latest saved checkpoint of the ledger, with whether the log extends it. */
export async function findLastCheckpoint({
  storage,
  head,
  headTracker,
}: LedgerRuntime): Promise<(Checkpoint & { note: string; isExtended: boolean }) | undefined> {
  const { dataDirectoryNote, keyDirectoryNote } = storage.checkpointFiles.read();
  const [last] = [dataDirectoryNote, keyDirectoryNote]
    .flatMap((note) => (note === undefined ? [] : { note, ...parseUnverifiedCheckpoint(note) }))
    .filter(({ note, origin }) => note === dataDirectoryNote || origin === head.signer.origin)
    .sort((a, b) => b.size - a.size);
  return last && { ...last, isExtended: await headTracker.isConsistent(storage.database, last) };
}
