import { getMetadataStorage, type MetadataStorage } from 'class-validator';
import type { JsonObject } from '../json.js';
import { CUSTOM_CONSTRAINT, type Constraint } from './constraints.js';

/** A class with class-validator decorators. Validation, error messages and the OpenAPI schema derive from them. */
export type DtoClass<T extends object = object> = new () => T;

export type Metadata = ReturnType<MetadataStorage['getTargetValidationMetadatas']>[number];

export interface DtoField extends Required<Omit<Constraint, 'accepts'>> {
  optional: boolean;
  description?: string;
  decorators: Metadata[];
}

const fieldsByClass = new Map<DtoClass, Map<string, DtoField>>();

/** Describes each field of `dtoClass`, in declaration order. */
export function getDtoFields(dtoClass: DtoClass): ReadonlyMap<string, DtoField> {
  return fieldsByClass.getOrInsertComputed(dtoClass, () => {
    const metadata = getMetadataStorage().getTargetValidationMetadatas(dtoClass, '', false, false);
    const fields = Object.keys(new dtoClass()).map((name): [string, DtoField] => {
      const decorators = metadata.filter(({ propertyName }) => propertyName === name);
      const { description } = (decorators.find(({ context }) => context)?.context ?? {}) as { description?: string };
      const optional = decorators.some((decorator) => decorator.name === 'isOptional');
      return [name, { ...describeValue(decorators, false), optional, description, decorators }];
    });
    return new Map(fields);
  });
}

export function getDtoSchema(dtoClass: DtoClass): JsonObject {
  const fields = [...getDtoFields(dtoClass)];
  const required = fields.filter(([, field]) => !field.optional).map(([name]) => name);
  const properties = fields.map(([name, { schema, description }]) => [name, { ...schema, description }] as const);
  return { type: 'object', properties: Object.fromEntries(properties), ...(required.length > 0 && { required }) };
}

/** Describes the field's value or, if `each` is true, the items of an array. */
function describeValue(decorators: Partial<Metadata>[], each: boolean): Pick<DtoField, 'expected' | 'schema'> {
  const applicable = decorators.filter((decorator) => !!decorator.each === each);
  const rules = new Map(applicable.map(({ name, constraints = [] }) => [name, constraints[0] as unknown]));
  const custom = rules.get(CUSTOM_CONSTRAINT) as Constraint | undefined;
  const choices = rules.get('isIn') as string[] | undefined;
  const [minimum, maximum, minItems = 0, maxItems] = ['min', 'max', 'arrayMinSize', 'arrayMaxSize'].map(
    (name) => rules.get(name) as number | undefined,
  );
  if (custom) return { expected: custom.expected, schema: custom.schema ?? {} };
  if (choices) return { expected: `one of ${choices.join(', ')}`, schema: { type: 'string', enum: choices } };
  if (rules.has('isString')) return { expected: 'a string', schema: { type: 'string' } };
  if (rules.has('isBase64')) return { expected: 'base64', schema: { type: 'string', format: 'byte' } };
  if (rules.has('isBoolean')) return { expected: 'true or false', schema: { type: 'boolean' } };
  if (rules.has('isNumber')) return { expected: 'a number', schema: { type: 'number' } };
  if (rules.has('isObject')) return { expected: 'a JSON object', schema: { type: 'object' } };
  if (rules.has('isInt')) {
    const range = maximum === Number.MAX_SAFE_INTEGER ? `of ${minimum} or more` : `from ${minimum} to ${maximum}`;
    return { expected: `an integer ${range}`, schema: { type: 'integer', minimum, maximum } };
  }
  if (!rules.has('isArray')) return { expected: 'any JSON value', schema: {} };
  const item = describeValue(decorators, true);
  const bounds = [minItems && `at least ${minItems}`, maxItems && `at most ${maxItems}`].filter(Boolean).join(' and ');
  return {
    expected: `an array${bounds && ` of ${bounds}`}, each item ${item.expected}`,
    schema: { type: 'array', items: item.schema, minItems, maxItems },
  };
}
