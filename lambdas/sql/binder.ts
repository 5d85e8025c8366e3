// Lends a step's database to the compiler, which needs the inputs' real columns to plan a refresh.

import type { Binder } from '../../compiler/refresh/binder.ts';
import type { SqlNode } from '../../compiler/sql-parser.ts';
import { SqlError } from '../../pipeline/errors.ts';
import { asStrictJson, literal } from '../../pipeline/sql.ts';
import type { Database } from './database.ts';

export function binderOf(db: Database): Binder {
  const text = async (expression: string): Promise<string> =>
    (await db.row<{ text: string }>(`select ${expression}::varchar as text`)).text;
  const render = (node: SqlNode): Promise<string> =>
    text(`json_deserialize_sql(${literal(JSON.stringify({ statements: [{ node }] }))})`);
  return {
    render,

    async parse(sql) {
      const json = await text(`json_serialize_sql(${literal(sql)}, skip_null := true)`);
      const { statements: [statement] = [] } = JSON.parse(asStrictJson(json), withoutSpelling) as {
        statements?: { node: SqlNode }[];
      };
      if (!statement) throw new SqlError(`This is not one query: ${sql}`);
      return statement.node;
    },

    async columnsOf(query) {
      const columns = await db.columnsOf(await render(query));
      return columns.map(({ name, type }) => ({ name, type: type.alias ?? String(type) }));
    },

    define: (name, sql) => db.run(`create or replace view ${name} as ${sql}`),
  };
}

/** Leaves out what differs between two spellings of one query. */
function withoutSpelling(name: string, value: unknown): unknown {
  if (name.startsWith('query_location')) return undefined;
  // Each time that DuckDB writes a `values` list out, it wraps it in one more select.
  const { from_table: wrapper } = Object(value) as SqlNode;
  const wrapped = wrapper?.alias === 'valueslist' ? wrapper.subquery?.node.from_table : undefined;
  return wrapped?.type === 'EXPRESSION_LIST'
    ? { ...(value as SqlNode), from_table: wrapped }
    : value;
}
