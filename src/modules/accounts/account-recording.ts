import type { Principal } from '../../domain/access/roles.js';
import { AccountRecorded } from '../../domain/accounts/events.js';
import { getAgeMs } from '../../domain/clock.js';
import { LedgerError } from '../../domain/errors.js';
import { createSystemEvent, type UncommittedEvent } from '../../domain/events/uncommitted-event.js';
import { MAX_EVENT_BYTES } from '../../domain/limits.js';
import { getClockMs, matchesDataDigest } from '../../domain/record/record.js';
import { createSubject } from '../../domain/record/subjects.js';
import { quoteForMessage } from '../../domain/text.js';
import { IsIdentifier } from '../../domain/validation/constraints.js';
import { validateDto } from '../../domain/validation/dto.js';
import type { LedgerRuntime } from '../ledger/ledger-runtime.js';

class AccountItemDto extends AccountRecorded {
  @IsIdentifier() id!: string;
}

export function createAccountEvent(item: unknown, source: string): UncommittedEvent {
  const options = { code: 'invalid-request', isHotPath: true } as const;
  const { id: account, name, aliases, facts } = validateDto(AccountItemDto, item, options);
  const event = createSystemEvent('account.recorded', { name, aliases, facts }, { account, source });
  if (event.dataBytes <= MAX_EVENT_BYTES) return event;
  throw new LedgerError('too-large', `An account must not exceed ${MAX_EVENT_BYTES / 1024} KiB.`, { field: 'facts' });
}

/**
 * Appends the `events` whose account has changed or was last recorded over `renewAfterMs` ago. Returns their count.
 * Deduplication by a content-derived id would fail: an account that changes and then reverts must be recorded again.
 */
export async function recordChangedAccounts(
  ledger: LedgerRuntime,
  principal: Principal,
  events: UncommittedEvent[],
  renewAfterMs = Infinity,
): Promise<number> {
  const accountIds = events.map(({ account = '' }) => account);
  assertUniqueAccounts(accountIds);
  const subjects = accountIds.map((account) => createSubject('account', account));
  const lastRecords = await ledger.records.findLastBySubjects(subjects, { dataTypes: [] });
  const byAccount = new Map(lastRecords.map((record) => [record.account, record]));
  const changed = events.filter(({ account, canonicalData }) => {
    const lastRecord = byAccount.get(account);
    if (!lastRecord || getAgeMs(getClockMs(lastRecord), ledger.clock.now()) > renewAfterMs) return true;
    return !matchesDataDigest(lastRecord, canonicalData);
  });
  if (changed.length > 0) await ledger.append(principal, changed);
  return changed.length;
}

export function assertUniqueAccounts(accountIds: readonly string[]): void {
  const seenIds = new Set<string>();
  for (const [index, account] of accountIds.entries()) {
    if (seenIds.add(account).size > index) continue;
    const detail = `The account ${quoteForMessage(account)} is listed twice.`;
    throw new LedgerError('invalid-request', detail, { item: index, field: 'id' });
  }
}
