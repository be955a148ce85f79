export const INVARIANTS = [
  'No self-clearance',
  'At most once',
  'Bound',
  'Objections persist',
  'Final states are final',
  'No silent breach',
  'Attribution',
] as const;
export type Invariant = (typeof INVARIANTS)[number];

/** A difference between the service and the model. Without `invariant`, the service is only stricter than the model. */
export class ModelMismatch extends Error {
  constructor(
    readonly invariant: Invariant | undefined,
    detail: string,
  ) {
    super(`${invariant ?? 'Conformance'}: ${detail}`);
  }
}

export function assertEqual(invariant: Invariant | undefined, name: string, actual: unknown, expected: unknown): void {
  const [actualJson, expectedJson] = [JSON.stringify(actual), JSON.stringify(expected)];
  if (actualJson !== expectedJson)
    throw new ModelMismatch(invariant, `${name} is ${actualJson}, expected ${expectedJson}.`);
}
