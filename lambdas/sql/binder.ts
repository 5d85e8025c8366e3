// Lends a step's database to the compiler, which needs the inputs' real columns to plan a refresh.

import type { Binder, FunctionKinds } from '../../compiler/refresh/binder.ts';
import type { SqlNode } from '../../compiler/sql-parser.ts';
import { SqlError } from '../../pipeline/errors.ts';
import { literal } from '../../pipeline/sql.ts';
import type { Database } from './database.ts';

interface FunctionRow {
  readonly name: string;
  readonly kind?: keyof FunctionKinds;
  readonly definition?: string;
}

// The list takes longer than a whole plan, and is the same in every database.
let knownFunctions: FunctionKinds | undefined;

export async function binderOf(db: Database): Promise<Binder> {
  knownFunctions ??= await listFunctions(db);
  const text = async (expression: string): Promise<string> =>
    (await db.row<{ text: string }>(`select ${expression}::varchar as text`)).text;
  const render = (node: SqlNode): Promise<string> =>
    text(`json_deserialize_sql(${literal(JSON.stringify({ statements: [{ node }] }))})`);
  return {
    functions: knownFunctions,
    render,

    async parse(sql) {
      const json = await text(`json_serialize_sql(${literal(sql)}, skip_null := true)`);
      const { statements: [statement] = [] } = JSON.parse(json, withoutSpelling) as {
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

async function listFunctions(db: Database): Promise<FunctionKinds> {
  // `error` is volatile only so that it is never called ahead of time.
  const rows = await db.rows<FunctionRow>(`
    select distinct function_name as name, macro_definition as definition,
      case when function_type = 'aggregate' then 'aggregate'
        when stability = 'VOLATILE' and function_name <> 'error' then 'volatile' end as kind
    from duckdb_functions()
    where database_name = 'system' and (kind is not null or function_type = 'macro')`);
  const named = (kind: keyof FunctionKinds): string[] =>
    rows.filter((row) => row.kind === kind).map(({ name }) => name);
  return {
    aggregate: withCallers(named('aggregate'), rows),
    unnesting: withCallers(['unnest', 'unlist'], rows),
    volatile: withCallers(named('volatile'), rows),
  };
}

/** Adds the macros that call one of these functions, as `geomean` calls `avg`. */
function withCallers(names: readonly string[], rows: readonly FunctionRow[]): Set<string> {
  const known = new Set(names);
  const callers = rows.filter(
    ({ name, definition }) =>
      !known.has(name) &&
      [...(definition ?? '').matchAll(/(\w+)"?\(/g)].some(([, called = '']) => known.has(called)),
  );
  return callers.length > 0
    ? withCallers([...names, ...callers.map(({ name }) => name)], rows)
    : known;
}
