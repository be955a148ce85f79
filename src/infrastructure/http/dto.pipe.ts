import { Injectable, type ArgumentMetadata, type PipeTransform } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { LedgerError } from '../../domain/errors.js';
import { identifier } from '../../domain/validation/constraints.js';
import { validateDto } from '../../domain/validation/dto.js';
import { parseQuery, type RawQuery } from './query.js';

/**
 * Validates every `@Query()` and `@Body()` argument. Nest's ValidationPipe is not used, because it copies
 * the body recursively and drops keys such as `constructor`, which recorded data must keep.
 */
@Injectable()
export class DtoPipe implements PipeTransform {
  transform(value: unknown, { type, metatype = Object }: ArgumentMetadata): unknown {
    if (type === 'query') return parseQuery(metatype, value as RawQuery);
    if (type !== 'body' || metatype === Object) return value;
    return validateDto(metatype, value ?? {}, { code: 'invalid-request', isHotPath: true });
  }
}

/** Called from a Fastify hook, because Nest rejects an empty path parameter, without naming it, before any pipe runs. */
export function validatePathParameters({ params, principal }: FastifyRequest): void {
  for (const [field, value] of principal ? Object.entries(params as object) : []) {
    if (identifier.accepts(value)) continue;
    throw new LedgerError('invalid-request', `The ${field} in the path must be ${identifier.expected}.`, { field });
  }
}
