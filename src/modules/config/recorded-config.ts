import { iterateItems } from '../../../projections/pagination.js';
import { SERVICE_NAME } from '../../domain/access/roles.js';
import { LOOKUP_SOURCE } from '../../domain/accounts/config.js';
import {
  listPolicySafeguards,
  listReconciliationSafeguards,
  listWebhookSafeguards,
} from '../../domain/config/safeguards.js';
import { NOTE_TARGET } from '../../domain/deliveries/config.js';
import { MAX_PAGE_ITEMS } from '../../domain/limits.js';
import { getInclusionRanges, hashLeaf, verifyInclusion } from '../../domain/proof/merkle.js';
import { createRecordFailure } from '../../domain/proof/verification-failure.js';
import { serializeLeaf, type LedgerRecord } from '../../domain/record/record.js';
import { CONFIG_SUBJECT, JOBS_SUBJECT, POLICY_SUBJECT, TARGETS_SUBJECT } from '../../domain/record/subjects.js';
import { loadTreeHashes } from '../../infrastructure/log/merkle-store.js';
import type { RecordRepository } from '../../infrastructure/log/record-repository.js';
import type { ConfigRecord } from '../ledger/active-config.js';
import type { LedgerRuntime } from '../ledger/ledger-runtime.js';

/** The configuration in force, according to the log. */
export interface RecordedConfig {
  /** Absent if the ledger never had a file, or if a Gatebook that did not record the file wrote it. */
  version: ConfigRecord | undefined;
  safeguards: string[];
  /** The digests of all versions that have been in force. */
  earlierDigests: (string | undefined)[];
}

/** Without a `config.recorded`, the safeguards are derived from the records of the individual sections. */
export async function readRecordedConfig(ledger: LedgerRuntime): Promise<RecordedConfig> {
  const version = await ledger.activeConfig.readVersion();
  const { records } = ledger;
  const versions = await records.findBySubjects([CONFIG_SUBJECT], { dataTypes: [] });
  const earlierDigests = versions.flatMap(({ type, outline }) => (type === 'config.recorded' ? [outline.digest] : []));
  if (version) return { version, earlierDigests, safeguards: (await authenticateVersion(ledger, version)).safeguards };
  const sections = await records.findLastBySubjects([POLICY_SUBJECT, TARGETS_SUBJECT, JOBS_SUBJECT]);
  const schedules = await Array.fromAsync(
    iterateItems((page) => records.listBySubjectRange('schedule:', 'schedule;', page), MAX_PAGE_ITEMS),
  );
  return {
    version,
    earlierDigests,
    safeguards: [...new Set([...sections, ...schedules].flatMap(listSectionSafeguards))],
  };
}

/**
 * Returns the data of `version` after proving that the trusted head includes it. The data names a file that can run
 * commands, and a record MAC is not enough: it cannot be checked if the record's signing key was lost.
 */
async function authenticateVersion(
  { head, storage }: LedgerRuntime,
  version: ConfigRecord,
): Promise<NonNullable<ConfigRecord['data']>> {
  const ranges = getInclusionRanges(version.seq, head.size);
  const proof = ranges.map(await loadTreeHashes(storage.database, ranges));
  if (version.data && verifyInclusion(hashLeaf(serializeLeaf(version)), version.seq, head, proof)) return version.data;
  throw createRecordFailure(version.seq, 'is not the configuration that this ledger recorded');
}

function listSectionSafeguards({ type, outline, data }: LedgerRecord): string[] {
  if (type === 'policy.recorded') return listPolicySafeguards(data?.actions ?? {});
  if (type === 'jobs.recorded') return (data?.jobs ?? []).map(({ job }) => `jobs.${job}`);
  if (type === 'reconciliation.scheduled') return listReconciliationSafeguards(outline.reconciliation, true);
  if (type !== 'targets.recorded') return [];
  return (data?.targets ?? []).flatMap(({ name, topics }) =>
    name === NOTE_TARGET ? 'note' : listWebhookSafeguards(name, topics),
  );
}

/** Returns true if a pinned lookup has recorded an account. No index serves this query, so it scans the log. */
export async function hasLookupRecords(records: RecordRepository): Promise<boolean> {
  const filter = { type: 'account.recorded', source: LOOKUP_SOURCE };
  const range = { firstSeq: 0, lastSeq: records.size - 1 };
  for await (const { authid } of iterateItems((page) => records.search({ filter, page, ...range }), MAX_PAGE_ITEMS))
    if (authid === SERVICE_NAME) return true;
  return false;
}
