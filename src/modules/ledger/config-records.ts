import type { DataOf, EventType } from '../../domain/events/catalog.js';
import type { UncommittedEvent } from '../../domain/events/uncommitted-event.js';
import { toCanonicalJson } from '../../domain/json.js';
import type { AggregateDefinition } from '../../domain/ledger/aggregate.js';
import type { SubjectKind } from '../../domain/record/subjects.js';

/** Defines the aggregate of a configuration section. Its state is the `data` of the last record of `type`. */
export function defineConfigAggregate<Type extends EventType>(
  kind: SubjectKind,
  type: Type,
): AggregateDefinition<DataOf<Type>> {
  return { kind, lastRecordOnly: true, dataTypes: [type], evolve: (_, { data }) => data as DataOf<Type> | undefined };
}

/** The version of the configuration that is in force. */
export const configAggregate = defineConfigAggregate('config', 'config.recorded');

/** Returns `next` in an array, or an empty array if its data equals `current`. */
export function selectIfChanged(current: object, next: UncommittedEvent): UncommittedEvent[] {
  return toCanonicalJson(current) === next.canonicalData ? [] : [next];
}
