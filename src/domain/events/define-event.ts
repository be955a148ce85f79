import type { Role } from '../access/roles.js';
import type { DtoClass } from '../validation/dto-fields.js';

/** The role required to append an event. `original` means the role that the corrected event requires. */
type RequiredRole = Role | 'service' | 'original';

interface EventOptions<Data extends object, OutlineKey extends keyof Data> {
  description: string;
  data: DtoClass<Data>;
  /** The `data` fields that are copied to the outline, which is retained after an erasure. Never list free text. */
  outline?: readonly OutlineKey[];
  /** The envelope field that the event must have. */
  requiredEnvelopeField?: 'account' | 'run';
  /** Set if the event inherits the account of the record it references. Events about a proposal always do. */
  inheritsAccount?: true;
  getSubject?(outline: Pick<Data, OutlineKey>, account: string | undefined): string | undefined;
  /** Validates constraints across fields. Returns the invalid field and the error message, or undefined if valid. */
  validateFields?(data: Data, account: string | undefined): [field: string, message: string] | undefined;
}

/** Defines an event type. Its validation, outline, required role, OpenAPI schema and SDK type derive from this. */
export type EventDefinition<Data extends object, OutlineKey extends keyof Data> = EventOptions<Data, OutlineKey> & {
  outline: readonly OutlineKey[];
  role: RequiredRole;
};

export function defineEvent<Data extends object, const OutlineKey extends keyof Data & string = never>(
  options: EventOptions<Data, OutlineKey> & { role: RequiredRole },
): EventDefinition<Data, OutlineKey> {
  return { ...options, outline: options.outline?.toSorted() ?? [] };
}

/** Defines an event type that no client can append. */
export function defineServiceEvent<Data extends object, const OutlineKey extends keyof Data & string = never>(
  options: EventOptions<Data, OutlineKey>,
): EventDefinition<Data, OutlineKey> {
  return defineEvent({ ...options, role: 'service' });
}
