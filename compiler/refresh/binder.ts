import { SqlError } from '../../pipeline/errors.ts';
import type { SqlNode } from '../sql-parser.ts';

export interface BoundColumn {
  readonly name: string;
  /** As DuckDB writes it, such as `DECIMAL(10,2)`. */
  readonly type: string;
}

/** A database that knows the inputs' columns. Each method throws a `SqlError` for SQL that it refuses. */
export interface Binder {
  parse(sql: string): Promise<SqlNode>;
  render(query: SqlNode): Promise<string>;
  columnsOf(query: SqlNode): Promise<BoundColumn[]>;
  /** Makes a name stand for a query. */
  define(name: string, sql: string): Promise<void>;
}

/** Why a query must be recomputed whole, and what its author can do about it. */
export interface Obstacle {
  readonly reason: string;
  readonly remedy?: string;
}

export const WHOLE_NUMBER = /^U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)$/;
export const TIME = /^(DATE|TIMESTAMP|TIMESTAMP WITH TIME ZONE)$/;

/** Whether equal values of a type are identical, and come back so from a stored file. */
export function isExact(type: string): boolean {
  return (
    WHOLE_NUMBER.test(type) ||
    TIME.test(type) ||
    /^(VARCHAR|BOOLEAN|UUID|DECIMAL\(\d+,\d+\))$/.test(type)
  );
}

/** For a `catch`: SQL that DuckDB refuses gives undefined, and any other error is thrown on. */
export function undefinedIfRefused(error: unknown): undefined {
  if (!(error instanceof SqlError)) throw error;
  return undefined;
}
