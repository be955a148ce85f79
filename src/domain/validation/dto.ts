import { getMetadataStorage, validateSync, type ValidationArguments } from 'class-validator';
import { LedgerError, type ErrorCode } from '../errors.js';
import { isJsonObject, type JsonObject } from '../json.js';
import { formatSuggestion, quoteForMessage } from '../text.js';
import { getDtoFields, type DtoClass, type Metadata } from './dto-fields.js';

export interface DtoOptions {
  code: ErrorCode;
  /** The path of the input within the request, such as `data`. */
  path?: string;
  /** Undeclared fields are rejected unless this option is set. */
  allowExtra?: boolean;
  /** Set for requests and their items, where `validateSync` is too slow; see `bench/validation.ts`. */
  isHotPath?: boolean;
}

/**
 * Validates `input` against `dtoClass` and returns the declared fields. A null field counts as absent. `input` is
 * never transformed or traversed, so nested values keep keys such as `constructor` and `__proto__`.
 */
export function validateDto<T extends object>(dtoClass: DtoClass<T>, input: unknown, options: DtoOptions): T {
  const { code, path, allowExtra, isHotPath } = options;
  if (!isJsonObject(input))
    throw new LedgerError(code, `${path ?? 'Each request and event'} must be a JSON object.`, { field: path });
  const fields = getDtoFields(dtoClass);
  if (!allowExtra) {
    for (const name in input) {
      if (fields.has(name)) continue;
      const message = `${quoteForMessage(joinFieldPath(path, name))} is not a known ${code === 'invalid-query' ? 'parameter' : 'field'}. ${formatSuggestion(name, [...fields.keys()])}`;
      throw new LedgerError(code, message, { field: joinFieldPath(path, name.slice(0, 80)) });
    }
  }
  const dto = new dtoClass() as T & JsonObject;
  let isValid = true;
  for (const { name, accepts } of checksByClass.getOrInsertComputed(dtoClass, compileChecks)) {
    const value = ((dto as JsonObject)[name] = input[name] ?? undefined);
    isValid &&= isHotPath === true && accepts(value);
  }
  if (isValid) return dto;

  const [error] = validateSync(dto, { forbidUnknownValues: false });
  if (!error) return dto;
  const field = joinFieldPath(path, error.property);
  const problem = dto[error.property] === undefined ? 'is required:' : 'must be';
  throw new LedgerError(code, `${field} ${problem} ${fields.get(error.property)?.expected}.`, { field });
}

interface FieldCheck {
  name: string;
  accepts: (value: unknown) => boolean;
}

const checksByClass = new Map<DtoClass, FieldCheck[]>();

/** Binds the constraints of each field once. `validateSync` looks them up and groups them again on every call. */
function compileChecks(dtoClass: DtoClass): FieldCheck[] {
  return Array.from(getDtoFields(dtoClass), ([name, { optional, decorators }]) => {
    const checks = decorators.flatMap(bindConstraint);
    return { name, accepts: (value) => (optional && value === undefined) || checks.every((check) => check(value)) };
  });
}

function bindConstraint({ constraintCls, constraints, each }: Metadata): FieldCheck['accepts'][] {
  const args = { constraints } as ValidationArguments;
  const validators = getMetadataStorage().getTargetValidatorConstraints(constraintCls);
  return validators.map(({ instance }) => {
    const isValid = (value: unknown): boolean => instance.validate(value, args) === true;
    return each ? (value) => (Array.isArray(value) ? value.every(isValid) : isValid(value)) : isValid;
  });
}

const joinFieldPath = (path: string | undefined, name: string): string => (path ? `${path}.${name}` : name);
