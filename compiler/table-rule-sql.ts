import { type EntityKey, keyOfTable, splitKey } from '../pipeline/names.ts';
import type { WritePlan } from '../pipeline/plan.ts';
import type { ParsedEntity } from '../pipeline/schema/pipeline.ts';
import { writeTraits } from '../pipeline/traits.ts';

type TableRule = ParsedEntity['tableRules'][number];

/**
 * The query for what offends a table rule, in SQL that DuckDB and Spark share but for their
 * quotes. The entity's own name stands for the table to be.
 */
export function tableRuleSql(
  rule: TableRule,
  key: EntityKey,
  write: WritePlan,
  quote: (name: string) => string,
): string {
  if ('sql' in rule) return rule.sql;

  const tableOf = (entity: EntityKey): string =>
    `${splitKey(entity).layer}.${quote(splitKey(entity).name)}`;
  const own = (name: string): string => `own.${quote(name)}`;
  // The built-in rules are about things, and a thing's past versions are not more of it.
  const rows = `${writeTraits(write).keepsVersions ? `(from ${tableOf(key)} where is_current)` : tableOf(key)} as own`;
  const counted = `count(*) as ${quote('rows')}`;
  const present = (columns: readonly string[]): string =>
    columns.map((name) => `${own(name)} is not null`).join(' and ');

  if ('unique' in rule) {
    const columns = rule.unique.map(own);
    return `select ${columns}, ${counted} from ${rows} where ${present(rule.unique)} group by ${columns} having count(*) > 1`;
  }
  if ('rowCount' in rule) {
    const { min = 0, max } = rule.rowCount;
    const allowed = max === undefined ? `at least ${min}` : `${min} to ${max}`;
    return `select ${counted}, '${allowed}' as allowed from ${rows} having count(*) < ${min} or count(*) > ${max ?? 'null'}`;
  }
  if ('nullRatio' in rule) {
    const { column, max } = rule.nullRatio;
    const nulls = `count(*) - count(${own(column)})`;
    return `select ${nulls} as ${quote('nulls')}, ${counted}, ${max} as max_ratio from ${rows} having ${nulls} > ${max} * count(*)`;
  }
  const { column, table, to = column } = rule.references;
  const equal = column.map((name, index) => `${own(name)} = parent.${quote(to[index] as string)}`);
  return `select distinct ${column.map(own)} from ${rows} where ${present(column)}
    and not exists (select 1 from ${tableOf(keyOfTable(table))} as parent where ${equal.join(' and ')})`;
}
