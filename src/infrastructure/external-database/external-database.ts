import pg from 'pg';
import type { ConfiguredQuery } from '../../domain/config/query-section.js';
import { getErrorMessage, UserError } from '../../domain/errors.js';
import type { Logger } from '../logger.js';

/** A connection pool for the user's PostgreSQL database, on which only configured queries run. */
export class ExternalDatabase {
  private readonly pool: pg.Pool;

  constructor(private readonly query: ConfiguredQuery) {
    const { databaseUrl: connectionString, timeoutMs } = query;
    const limits = { max: 4, connectionTimeoutMillis: timeoutMs, query_timeout: timeoutMs + 1000 };
    this.pool = new pg.Pool({ connectionString, application_name: 'gatebook', ...limits });
    this.pool.on('error', () => undefined).on('connect', (client) => client.on('error', () => undefined));
  }

  /** Runs `callback` in a transaction with a statement timeout, and rolls back unless `callback` commits. */
  async runInTransaction<Result>(
    mode: 'read only' | 'read write',
    callback: (client: pg.PoolClient) => Promise<Result>,
  ): Promise<Result> {
    const client = await this.pool.connect();
    let isReusable = false;
    try {
      await client.query(`begin ${mode}; set local statement_timeout = ${this.query.timeoutMs}`);
      const result = await callback(client);
      await client.query('rollback');
      isReusable = true;
      return result;
    } finally {
      client.release(!isReusable);
    }
  }

  /**
   * Throws if the statement is invalid. If the database is unavailable, it logs a warning and returns a message instead,
   * so that the service can start and recording continues.
   */
  async validateAtStartup(logger: Logger, validate: () => Promise<unknown>): Promise<string | undefined> {
    try {
      await validate();
      return undefined;
    } catch (error) {
      // The SQLSTATE classes 08 (connection), 53 (resources) and 57 (operator intervention) are transient.
      const isConfigError =
        error instanceof UserError || (error instanceof pg.DatabaseError && !/^(08|53|57)/.test(error.code ?? ''));
      if (isConfigError) throw new UserError(`${this.query.location}: ${getErrorMessage(error)}`);
      const details = { statement: this.query.location, error: getErrorMessage(error) };
      logger.warn(details, 'a pinned statement could not be checked');
      return `${details.statement}: The statement could not be checked (${details.error}).`;
    }
  }

  close(): Promise<void> {
    return this.pool.end();
  }
}
