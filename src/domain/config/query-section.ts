import { IsOptional } from 'class-validator';
import { getErrorMessage } from '../errors.js';
import { MAX_TIMEOUT_MS, parseDuration } from '../time.js';
import { IsDuration, IsNotBlank } from '../validation/constraints.js';
import type { CompiledQuery } from './compiled-query.js';
import type { ConfigNode } from './config-node.js';

/** A fixed SQL statement from the configuration, which runs on the user's PostgreSQL database. */
export interface ConfiguredQuery {
  databaseUrl: string;
  statement: CompiledQuery;
  timeoutMs: number;
  /** The statement's `file:line` in the configuration, for errors that only the database can detect. */
  location: string;
}

export class QuerySection {
  @IsNotBlank() database!: string;
  @IsNotBlank() statement!: string;
  @IsOptional() @IsDuration() timeout?: string;
}

export function parseConfiguredQuery(
  node: ConfigNode,
  { statement, timeout = '5s' }: Omit<QuerySection, 'database'>,
  compile: (text: string) => CompiledQuery,
): ConfiguredQuery {
  const databaseUrl = node.get('database').expandVariables();
  if (!/^postgres(ql)?:\/\//.test(databaseUrl)) node.get('database').fail('database must be a postgres:// URL.');
  const statementNode = node.get('statement');
  const timeoutMs = Math.min(parseDuration(timeout) ?? 0, MAX_TIMEOUT_MS);
  try {
    return { databaseUrl, statement: compile(statement), timeoutMs, location: statementNode.location };
  } catch (error) {
    return statementNode.fail(getErrorMessage(error));
  }
}

/** Returns true if both queries run the same statement on the same database. */
export function isSameQuery(query: ConfiguredQuery, other: ConfiguredQuery | undefined): boolean {
  return query.databaseUrl === other?.databaseUrl && query.statement.text === other.statement.text;
}
