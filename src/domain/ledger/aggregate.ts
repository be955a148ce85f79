import type { EventType } from '../events/catalog.js';
import type { LedgerRecord } from '../record/record.js';
import type { SubjectKind } from '../record/subjects.js';

/** Defines the state that the writer keeps for each subject of one `kind`: a fold of that subject's records. */
export interface AggregateDefinition<State> {
  kind: SubjectKind;
  /** True if the state depends only on the subject's last record. */
  lastRecordOnly?: boolean;
  /** The event types whose `data` is read by `evolve`. */
  dataTypes: readonly EventType[];
  /** Must not mutate `state`, and must accept every record that the log can contain. */
  evolve(state: State | undefined, record: LedgerRecord): State | undefined;
}

export interface AggregateReader {
  getState<State>(aggregate: AggregateDefinition<State>, id: string): State | undefined;
}

/** Defines an aggregate whose state is the seq of the subject's last record. */
export function defineLastSeqAggregate(kind: SubjectKind): AggregateDefinition<{ seq: number }> {
  return { kind, lastRecordOnly: true, dataTypes: [], evolve: (_, { seq }) => ({ seq }) };
}
