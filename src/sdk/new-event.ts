import { randomUUID } from 'node:crypto';
import type { DataOf, UserEventType } from '../domain/events/catalog.js';
import type { Envelope } from '../domain/record/record.js';

/** An event to append. Its `type` determines the type of `data`. */
export type NewEvent = Partial<Omit<Envelope, 'attributes'>> &
  (
    | { [Type in UserEventType]: { type: Type; data: DataOf<Type> & Record<string, unknown> } }[UserEventType]
    | { type: `custom.${string}` | `${string}.${string}.${string}`; data: object }
  );

/** Serializes `event`, and generates its `id` if it has none, so that retries are idempotent. */
export function serializeEvent(event: NewEvent): string {
  return JSON.stringify({ ...event, id: event.id ?? randomUUID() });
}

/** Returns `event` with an `id` and a `time`, so that a delayed delivery is idempotent and keeps the real time. */
export function withIdAndTime(event: NewEvent): NewEvent {
  return { ...event, id: event.id ?? randomUUID(), time: event.time ?? new Date().toISOString() };
}
