import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { validateDto } from '../../domain/validation/dto.js';
import { parseQuery, type RawQuery } from './query.js';

/** Rejects an unauthenticated request, and a query or a body that the route does not declare. */
@Injectable()
export class EndpointGuard implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    const { endpoint, principal, query, body } = context.switchToHttp().getRequest<FastifyRequest>();
    if (endpoint?.roles === 'no key') return true;
    if (!endpoint || !principal) return false;
    if (!endpoint.query) parseQuery(Object, query as RawQuery);
    if (!endpoint.body && body !== undefined) validateDto(Object, body ?? {}, { code: 'invalid-request' });
    return true;
  }
}
