import { IsOptional, IsString, validateSync } from 'class-validator';
import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { eventDefinitions } from '../../../src/domain/events/catalog.js';
import { EventEnvelope } from '../../../src/domain/events/uncommitted-event.js';
import { getDtoFields } from '../../../src/domain/validation/dto-fields.js';
import { validateDto } from '../../../src/domain/validation/dto.js';

// The real `validateSync` runs. The spy shows whether the hot path fell back to it.
vi.mock('class-validator', async (importOriginal) => {
  const original = await importOriginal();
  return { ...original, validateSync: vi.fn(original.validateSync) };
});

function tryValidate(dtoClass, input, options = {}) {
  try {
    return { dto: validateDto(dtoClass, input, { code: 'invalid-event', path: 'data', ...options }) };
  } catch (error) {
    if (error.code !== 'invalid-event') throw error;
    return { message: error.message };
  }
}

describe('validateDto', () => {
  class Note {
    title;
    body;
  }
  IsString()(Note.prototype, 'title');
  IsOptional()(Note.prototype, 'body');

  test('treats a null field as absent', () => {
    expect(tryValidate(Note, { title: 'a', body: null }).dto).toEqual({ title: 'a', body: undefined });
    expect(tryValidate(Note, { title: null }).message).toBe('data.title is required: a string.');
  });

  test('names the path and the expected type of an invalid value', () => {
    expect(tryValidate(Note, { title: 1 }).message).toBe('data.title must be a string.');
    expect(tryValidate(Note, []).message).toBe('data must be a JSON object.');
  });

  test('rejects an undeclared field with a suggestion, or omits it if allowExtra is set', () => {
    const input = { title: 'a', bodi: 'b' };
    expect(tryValidate(Note, input).message).toBe('"data.bodi" is not a known field. Did you mean "body"?');
    expect(tryValidate(Note, input, { allowExtra: true }).dto).toEqual({ title: 'a' });
  });

  test('returns a nested value without copying or transforming it', () => {
    const body = JSON.parse('{"__proto__":1,"constructor":2}');
    expect(tryValidate(Note, { title: 'a', body }).dto.body).toBe(body);
  });
});

describe('validateDto gives the same result with and without isHotPath', () => {
  const STRINGS = [
    '',
    ' ',
    'a',
    'a b',
    'a\nb',
    '5',
    '/w==',
    '90s',
    '2026-08-24',
    '2026-08-24T21:00:00+08:00',
    '2026-02-30T00:00:00Z',
    'x'.repeat(256),
    'x'.repeat(257),
    'x'.repeat(10_001),
  ];
  const NUMBERS = [-1, 0, 1, 1.5, 255, 256, 2 ** 53 - 1, 2 ** 53];
  const dtoClasses = [
    ['the envelope', EventEnvelope],
    ...eventDefinitions.entries().map(([type, { data }]) => [type, data]),
  ];

  /** Returns boundary values of every JSON type and the choices of an enum `schema`, each also as an array item. */
  function listCandidateValues(schema) {
    const values = [...STRINGS, ...NUMBERS, true, false, null, {}, [], ...(schema.enum ?? schema.items?.enum ?? [])];
    return [undefined, ...values, ...values.map((value) => [value]), ...values.map((value) => [value, null])];
  }

  test.each(dtoClasses)('for %s', async (_, dtoClass) => {
    const fields = [...getDtoFields(dtoClass)].map(([name, { schema }]) => {
      const candidates = listCandidateValues(schema);
      const isValid = (value) =>
        !validateSync(Object.assign(new dtoClass(), { [name]: value ?? undefined }), {
          forbidUnknownValues: false,
        }).some(({ property }) => property === name);
      return { name, candidates, validValues: candidates.filter(isValid) };
    });
    const validInputs = fc.record(
      Object.fromEntries(fields.map(({ name, validValues }) => [name, fc.constantFrom(...validValues)])),
    );

    const assertSameResult = (input) => {
      const expected = tryValidate(dtoClass, input);
      validateSync.mockClear();
      expect(tryValidate(dtoClass, input, { isHotPath: true })).toEqual(expected);
      // The fallback hides a hot path that wrongly rejects, so only invalid input may reach it.
      expect(validateSync).toHaveBeenCalledTimes(expected.dto ? 0 : 1);
    };

    // Each input differs from a valid one in a single field, so that no other error can hide that field's result.
    const property = fc.property(validInputs, fc.jsonValue({ maxDepth: 2 }), (validInput, randomValue) => {
      expect(tryValidate(dtoClass, validInput)).toHaveProperty('dto');
      assertSameResult(validInput);
      for (const { name } of fields) assertSameResult({ ...validInput, [name]: randomValue });
    });
    await fc.assert(property, { seed: 1, numRuns: 25 });

    const [validInput] = await fc.sample(validInputs, { seed: 1, numRuns: 1 });
    for (const { name, candidates } of fields)
      for (const value of candidates) assertSameResult({ ...validInput, [name]: value });
  });
});
