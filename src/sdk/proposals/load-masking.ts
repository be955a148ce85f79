/** Imports the masking rules on first use, so that a program that reports no outcome does not load them. */
export async function loadMasking(): Promise<<Value>(value: Value) => Value> {
  const { maskSecrets } = await import('../../domain/masking/mask-secrets.js');
  return maskSecrets;
}
