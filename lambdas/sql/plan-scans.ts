// Works out which rows and columns some queries need from each table, before any file is fetched.
// DuckDB plans the queries over empty stand-in tables, and the plan's scans say the rest.

import { parse } from 'lossless-json';
import { groupBy } from '../../pipeline/group-by.ts';
import { asStrictJson, literal } from '../../pipeline/sql.ts';
import type { Column } from '../lake/delta-actions.ts';
import type { Database } from './database.ts';
import type { ScanOptions } from './file-set.ts';
import {
  fromCondition,
  fromTableFilter,
  type Operands,
  operandOf,
  type PlanExpression,
  type PlanTableFilter,
} from './plan-filters.ts';
import type { Filter } from './prune.ts';

/** Only the fields that are read are named. Numbers are text. */
interface PlanOperator {
  readonly type?: string;
  readonly children?: readonly PlanOperator[];
  readonly expressions?: readonly PlanExpression[];
  readonly function_data?: { readonly table?: string };
  readonly column_indexes?: readonly { readonly index: string }[];
  readonly projection_ids?: readonly string[];
  readonly projection_map?: readonly string[];
  readonly table_filters?: {
    readonly filters?: readonly { readonly key: string; readonly value: PlanTableFilter }[];
  };
}

/** One mention of a table in a query. */
interface Reference {
  readonly table: string;
  readonly columns: readonly string[];
  readonly filters: Filter[];
}

// The first two would see that a stand-in is empty, and plan no scan of it. The third would
// fetch a `limit`'s rows by their ids, in a second scan that has no filter.
const UNWANTED_OPTIMIZERS = [
  'statistics_propagation',
  'empty_result_pullup',
  'late_materialization',
];

/**
 * Gives what the queries need of each stand-in table, by its name. A table is left out where the
 * plan does not say, and must then be read whole.
 */
export async function planScans(
  db: Database,
  standIns: ReadonlyMap<string, readonly Column[]>,
  queries: readonly string[],
): Promise<Map<string, ScanOptions>> {
  const texts = await db.withoutOptimizers(UNWANTED_OPTIMIZERS, () =>
    db.row<{ plans: string[] }>(
      `select [${queries.map((sql) => `json_serialize_plan(${literal(sql)}, optimize := true)::varchar`)}] as plans`,
    ),
  );
  const results = texts.plans.map(
    (text) =>
      parse(asStrictJson(text), undefined, (digits) => digits) as { plans?: PlanOperator[] },
  );
  // A query that cannot be planned fails with its own message when it is run.
  if (results.some(({ plans }) => !plans)) return new Map();

  const references: Reference[] = [];
  for (const plan of results.flatMap(({ plans = [] }) => plans)) follow(plan, standIns, references);
  const byTable = [...groupBy(references, ({ table }) => table)];
  return new Map(
    byTable.map(([table, mentions]) => [
      table,
      {
        where: mentions.some(({ filters }) => filters.length === 0)
          ? []
          : [{ any: mentions.map(({ filters }) => ({ all: filters })) }],
        columns: [...new Set(mentions.flatMap(({ columns }) => columns))],
      },
    ]),
  );
}

/**
 * Notes each scan under an operator. Where only filters and projections lie between the operator and
 * a scan, it gives that scan and what the operator's output stands for.
 */
function follow(
  operator: PlanOperator,
  standIns: ReadonlyMap<string, readonly Column[]>,
  references: Reference[],
): { reference: Reference; output: Operands } | undefined {
  const { type, children = [], expressions = [] } = operator;
  const [below] = children.map((child) => follow(child, standIns, references));

  if (type === 'LOGICAL_GET') {
    const table = operator.function_data?.table ?? '';
    const stored = standIns.get(table);
    if (!stored) return undefined;
    // An index beyond the columns is the row's id, which `count(*)` reads.
    const read = (operator.column_indexes ?? []).map(({ index }) => stored[Number(index)]?.name);
    const operands = read.map((column) => (column === undefined ? undefined : { column }));
    const filters = (operator.table_filters?.filters ?? []).flatMap(({ key, value }) => {
      const operand = operands[Number(key)];
      return operand ? fromTableFilter(value, operand) : [];
    });
    const reference = { table, columns: read.flatMap((column) => column ?? []), filters };
    references.push(reference);
    return { reference, output: projected(operands, operator.projection_ids) };
  }
  if (below && type === 'LOGICAL_PROJECTION')
    return {
      ...below,
      output: expressions.map((expression) => operandOf(expression, below.output)),
    };
  if (below && type === 'LOGICAL_FILTER') {
    below.reference.filters.push(
      ...expressions.map((condition) => fromCondition(condition, below.output)),
    );
    return { ...below, output: projected(below.output, operator.projection_map) };
  }
  return undefined;
}

function projected(operands: Operands, indexes: readonly string[] = []): Operands {
  return indexes.length > 0 ? indexes.map((index) => operands[Number(index)]) : operands;
}
