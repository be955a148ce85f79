import { randomUUID } from 'node:crypto';
import { IsObject, IsOptional } from 'class-validator';
import { requireRole, SERVICE_NAME, type Principal } from '../access/roles.js';
import { LedgerError } from '../errors.js';
import { toCanonicalJson, type JsonObject } from '../json.js';
import { MAX_EVENT_BYTES } from '../limits.js';
import type { Envelope, OutlineFlags, TypedPayload } from '../record/record.js';
import { Description, IsIdentifier, IsReference, IsTime } from '../validation/constraints.js';
import { validateDto } from '../validation/dto.js';
import { getAppendableDefinition, getEventDefinition, type DataOf, type EventType } from './catalog.js';

/** A validated event that has not been assigned a seq yet. */
export type UncommittedEvent = Envelope &
  Required<TypedPayload> & {
    canonicalData: string;
    dataBytes: number;
    /** True if the sender supplied `id`. Only such an event can be a duplicate. */
    hasClientId: boolean;
  };

export type EventOf<Type extends EventType> = Extract<UncommittedEvent, { type: Type }>;

export class EventEnvelope {
  @IsIdentifier() type!: string;
  @IsObject() data!: JsonObject;
  @IsOptional() @IsIdentifier() @Description('With `source`, the idempotency key. Default: a new UUID') id?: string;
  @IsOptional() @IsIdentifier() @Description("Default: the key's name") source?: string;
  @IsOptional() @IsTime() @Description('The time of the event, according to the sender') time?: string;
  @IsOptional() @IsReference() @Description('The id of a recorded account') account?: string;
  @IsOptional() @IsIdentifier() run?: string;
}

const ENVELOPE_OPTIONS = { code: 'invalid-event', isHotPath: true } as const;
const DATA_OPTIONS = { code: 'invalid-event', path: 'data', allowExtra: true, isHotPath: true } as const;

/** Validates the event `input` that a client sent, and checks that `principal` has the role to append it. */
export function validateEvent(input: unknown, principal: Principal): UncommittedEvent {
  const event = validateDto(EventEnvelope, input, ENVELOPE_OPTIONS);
  const definition = getAppendableDefinition(event.type);
  const { role, requiredEnvelopeField } = definition;
  if (role !== 'original' && role !== 'service') requireRole(principal, [role], event.type);

  // A null `account` indicates a failed lookup in the client, so it must not be treated as an absent one.
  if ((input as JsonObject).account === null)
    throw createFieldError('account', 'is null. Send an id, or omit the field');
  if (requiredEnvelopeField && event[requiredEnvelopeField] === undefined)
    throw createFieldError(requiredEnvelopeField, `is required for ${event.type}`);
  const fields = validateDto(definition.data, event.data, DATA_OPTIONS);
  const fieldError = definition.validateFields?.(fields, event.account);
  if (fieldError) throw createFieldError(...fieldError);

  const uncommitted = createEvent(event, event.source ?? principal.name, pickFields(fields, definition.outline));
  // Canonical JSON can be longer than the input: for example, it expands 1e20 to 21 digits.
  if (uncommitted.dataBytes <= MAX_EVENT_BYTES) return uncommitted;
  const message = `data must not exceed ${MAX_EVENT_BYTES / 1024} KiB in canonical form.`;
  throw new LedgerError('too-large', message, { field: 'data' });
}

/** Creates an event that the service itself appends. `data` is not validated. */
export function createSystemEvent<Type extends EventType>(
  type: Type,
  data: DataOf<Type>,
  { flags, source = SERVICE_NAME, ...envelope }: Partial<Envelope> & { flags?: OutlineFlags } = {},
): UncommittedEvent {
  const fields = data as JsonObject;
  const outline = { ...pickFields(fields, getEventDefinition(type).outline), ...flags };
  return createEvent({ ...envelope, type, data: fields }, source, outline);
}

function createEvent(event: EventEnvelope, source: string, outline: JsonObject): UncommittedEvent {
  const canonicalData = toCanonicalJson(event.data);
  return {
    type: event.type,
    id: event.id ?? randomUUID(),
    source,
    time: event.time,
    account: event.account,
    run: event.run,
    attributes: undefined,
    outline,
    data: event.data,
    canonicalData,
    // `byteLength` also flattens V8's rope string, so the garbage collector need not trace its fragments.
    dataBytes: Buffer.byteLength(canonicalData),
    hasClientId: event.id !== undefined,
  } as UncommittedEvent;
}

function pickFields(fields: JsonObject, names: readonly string[]): JsonObject {
  const picked: JsonObject = {};
  for (const name of names) if (fields[name] !== undefined) picked[name] = fields[name];
  return picked;
}

export function createFieldError(field: string, message: string): LedgerError {
  return new LedgerError('invalid-event', `${field} ${message}.`, { field });
}
