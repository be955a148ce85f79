import { SYSTEM_PRINCIPAL, type Principal } from '../../domain/access/roles.js';
import { attachItemIndex } from '../../domain/errors.js';
import { getRecordSubject } from '../../domain/events/catalog.js';
import type { UncommittedEvent } from '../../domain/events/uncommitted-event.js';
import type { AggregateDefinition } from '../../domain/ledger/aggregate.js';
import type { LogHead } from '../../domain/proof/log-head.js';
import {
  computeDataDigest,
  generateSalt,
  getEventIdentity,
  RECORD_FORMAT,
  serializeLeaf,
  TIME_MS,
  type LedgerRecord,
  type OutlineFlags,
  type Receipt,
} from '../../domain/record/record.js';
import { createSubject, getSubjectKind, type SubjectKind } from '../../domain/record/subjects.js';
import type { CommitEntry } from '../../infrastructure/log/commit-statement.js';
import type { RecordRepository } from '../../infrastructure/log/record-repository.js';
import { NOT_LOADED, type AggregateCache } from './aggregate-cache.js';
import type { AppendContext, AppendHandler, LedgerStateReader, SummaryStore } from './append-handler.js';
import type { Commit } from './commit.js';
import { assertSameContent, isSharedDuplicate, type OriginalRecord } from './duplicates.js';

/** A receipt, with the records that the append handlers derived from the event. */
export interface AppendReceipt extends Receipt {
  derivedRecords?: LedgerRecord[];
}

export interface HandlerRegistry {
  handlers: readonly AppendHandler[];
  aggregates: Map<SubjectKind, AggregateDefinition<unknown>>;
}

export interface TransactionOptions {
  principal: Principal;
  head: LogHead;
  nowMs: number;
  recordedtime: string;
  /** See `OutlineFlags.clockTime`. */
  clockTime: string | undefined;
  /** If true, PostgreSQL is queried for duplicates. If false, its unique index detects them at commit. */
  looksUpDuplicates: boolean;
  getDurableRecords: () => RecordRepository;
}

/** Stages the events of one request. Nothing is shared before `addToCommit`, so a rejection has no side effects. */
export class AppendTransaction implements LedgerStateReader, SummaryStore {
  readonly entries: CommitEntry[] = [];
  readonly receipts: AppendReceipt[] = [];
  private readonly states = new Map<string, unknown>();
  /** The last event that `stageEvents` processed. After a rejection, it is the rejected event. */
  lastEvent: UncommittedEvent | undefined;
  /** The slow loads that the request must wait for, outside the writer's loop. */
  slowLoads: Set<Promise<void>> | undefined;
  private readonly entriesByIdentity = new Map<string, CommitEntry>();

  constructor(
    private readonly registry: HandlerRegistry,
    private readonly cache: AggregateCache,
    private readonly options: TransactionOptions,
  ) {}

  get nowMs(): number {
    return this.options.nowMs;
  }

  get head(): LogHead {
    return this.options.head;
  }

  getState<State>({ kind }: AggregateDefinition<State>, id: string): State | undefined {
    return this.getStateByKey(createSubject(kind, id)) as State | undefined;
  }

  getStates<State>(aggregate: AggregateDefinition<State>, ids: readonly string[]): State[] {
    this.cache.requestStates(ids.map((id) => createSubject(aggregate.kind, id)));
    return ids.flatMap((id) => this.getState(aggregate, id) ?? []);
  }

  getRecord(seq: number): LedgerRecord | undefined {
    const firstSeq = this.head.size;
    return seq >= firstSeq ? this.entries[seq - firstSeq]?.record : this.cache.getRecord(seq);
  }

  get summaries(): SummaryStore {
    return this;
  }

  peek(key: string): unknown {
    return this.states.get(key) ?? this.cache.findState(key);
  }

  set(key: string, summary: object): void {
    this.states.set(key, summary);
  }

  getDurableRecords(): RecordRepository {
    return this.options.getDurableRecords();
  }

  *listUncommitted<State>({ kind }: AggregateDefinition<State>): Generator<State> {
    const prefix = createSubject(kind, '');
    for (const states of [...this.cache.pendingCommits.map((commit) => commit.states), this.states])
      for (const [key, state] of states) if (state && key.startsWith(prefix)) yield state as State;
  }

  waitFor(load: Promise<void>, isSlow: boolean): never {
    if (isSlow) (this.slowLoads ??= new Set()).add(load);
    else this.cache.addLoad(load);
    throw NOT_LOADED;
  }

  /** Throws the first rejection. NOT_LOADED is thrown only after every event has registered its cache misses. */
  stageEvents(events: Iterable<UncommittedEvent>): void {
    let isIncomplete = false;
    for (const event of events) {
      try {
        this.lastEvent = event;
        this.receipts.push(this.stageEvent(event));
      } catch (error) {
        // If an earlier event threw NOT_LOADED, this error may be caused by its missing state. Ignore it: the
        // request is retried after loading.
        if (error !== NOT_LOADED && !isIncomplete) throw attachItemIndex(error, this.receipts.length);
        isIncomplete = true;
      }
    }
    if (isIncomplete) throw NOT_LOADED;
  }

  /** Salts and hashes the staged records, and adds them to `commit`. Call it only if every event was accepted. */
  addToCommit(commit: Commit): void {
    for (const entry of this.entries) {
      const { record, canonicalData = '' } = entry;
      record.datasalt = generateSalt();
      record.datadigest = computeDataDigest(record.datasalt, canonicalData);
      entry.leaf = serializeLeaf(record);
      commit.add(entry);
    }
    for (const [key, state] of this.states) commit.states.set(key, state);
  }

  stageSystemEvent(event: UncommittedEvent): LedgerRecord {
    return this.stageRecord(event, getEventIdentity(event), new EventAppendContext(SYSTEM_PRINCIPAL, this, event));
  }

  private stageEvent(event: UncommittedEvent): AppendReceipt {
    const { principal } = this.options;
    const context = new EventAppendContext(principal, this, event);
    let identity = getEventIdentity(event);
    let original = event.hasClientId ? this.findOriginal(identity) : undefined;
    // Otherwise a principal could suppress another's event by using its source and id first.
    if (original && original.record.authid !== principal.name && !isSharedDuplicate(event, principal, original)) {
      context.flags.sharedId = true;
      identity = getEventIdentity(event, principal.name);
      original = this.findOriginal(identity);
    }
    if (original) {
      assertSameContent(event, original);
      return { seq: original.record.seq, id: event.id, duplicate: true };
    }
    const record = this.stageRecord(event, identity, context);
    const receipt: AppendReceipt = { seq: record.seq, id: event.id, duplicate: false };
    if (context.derivedEvents)
      receipt.derivedRecords = context.derivedEvents.map((derived) => this.stageSystemEvent(derived));
    return receipt;
  }

  private findOriginal(identity: string): OriginalRecord | undefined {
    const stagedEntry = this.entriesByIdentity.get(identity);
    if (stagedEntry) return stagedEntry;
    const record = this.cache.findByIdentity(identity, this.options.looksUpDuplicates);
    return record && { record, canonicalData: undefined };
  }

  private stageRecord(event: UncommittedEvent, identity: string, context: EventAppendContext): LedgerRecord {
    for (const handler of this.registry.handlers) handler.validateEvent?.(event, context);
    const record = this.buildRecord(event, context);
    const key = getRecordSubject(record);
    const aggregate = key === undefined ? undefined : this.registry.aggregates.get(getSubjectKind(key));
    if (key !== undefined && aggregate) {
      this.states.set(key, aggregate.evolve(aggregate.lastRecordOnly ? undefined : this.getStateByKey(key), record));
    }

    const { canonicalData } = event;
    const entry = { record, identity, subject: key, canonicalData, leaf: '', recordMac: undefined };
    this.entries.push(entry);
    if (event.hasClientId) this.entriesByIdentity.set(identity, entry);
    for (const handler of this.registry.handlers) handler.updateSummaries?.(record, this);
    return record;
  }

  /** `datasalt` and `datadigest` are set later, in `addToCommit`. */
  buildRecord(
    { type, id, source, time, run, attributes, data }: UncommittedEvent,
    { principal, account, flags }: EventAppendContext,
  ): LedgerRecord {
    const { head, recordedtime, clockTime } = this.options;
    if (clockTime !== undefined) flags.clockTime = clockTime;
    return {
      v: RECORD_FORMAT,
      seq: head.size + this.entries.length,
      type,
      id,
      source,
      time,
      account,
      run,
      attributes,
      recordedtime,
      authid: principal.name,
      outline: flags,
      datadigest: '',
      datasalt: '',
      data,
      [TIME_MS]: undefined,
    } as LedgerRecord;
  }

  private getStateByKey(key: string): unknown {
    return this.states.has(key) ? this.states.get(key) : this.cache.getState(key);
  }
}

class EventAppendContext implements AppendContext {
  readonly flags: OutlineFlags;
  account: string | undefined;
  derivedEvents: UncommittedEvent[] | undefined;

  constructor(
    readonly principal: Principal,
    readonly stateReader: AppendTransaction,
    private readonly event: UncommittedEvent,
  ) {
    // In V8, adding properties to a spread copy is slower than adding them to an `Object.assign` copy.
    this.flags = Object.assign({}, event.outline);
    this.account = event.account;
  }

  inheritAccount(account: string | undefined): void {
    this.account ??= account;
    if (this.account !== account) this.flags.otherAccount = true;
  }

  prependEvent(event: UncommittedEvent): void {
    this.stateReader.stageSystemEvent(event);
  }

  appendEvent(event: UncommittedEvent): void {
    (this.derivedEvents ??= []).push(event);
  }

  previewRecord(): LedgerRecord {
    return this.stateReader.buildRecord(this.event, this);
  }
}
