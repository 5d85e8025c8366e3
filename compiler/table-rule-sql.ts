import { type EntityKey, keyOfTable } from '../pipeline/names.ts';
import type { WritePlan } from '../pipeline/plan.ts';
import type { ParsedEntity } from '../pipeline/schema/pipeline.ts';
import { columnList, identifier, viewName } from '../pipeline/sql.ts';

type TableRule = ParsedEntity['tableRules'][number];

/** The query for what offends a table rule. The entity's own name stands for the table to be. */
export function tableRuleSql(rule: TableRule, key: EntityKey, write: WritePlan): string {
  if ('sql' in rule) return rule.sql;
  // The built-in rules are about things, and a thing's past versions are not more of it.
  const rows = write.mode === 'scd2' ? `(from ${viewName(key)} where is_current)` : viewName(key);
  const present = (columns: readonly string[]): string =>
    columns.map((name) => `own.${identifier(name)} is not null`).join(' and ');

  if ('unique' in rule) {
    const columns = columnList(rule.unique);
    return `select ${columns}, count(*) as "rows" from ${rows} as own
      where ${present(rule.unique)} group by ${columns} having count(*) > 1`;
  }
  if ('rowCount' in rule) {
    const { min = 0, max } = rule.rowCount;
    const allowed = max === undefined ? `at least ${min}` : `${min} to ${max}`;
    return `select count(*) as "rows", '${allowed}' as allowed from ${rows}
      having count(*) < ${min} or count(*) > ${max ?? 'null'}`;
  }
  if ('nullRatio' in rule) {
    const { column, max } = rule.nullRatio;
    const nulls = `count(*) filter (${identifier(column)} is null)`;
    return `select ${nulls} as "nulls", count(*) as "rows", ${max} as max_ratio from ${rows}
      having ${nulls} > ${max} * count(*)`;
  }
  const { column, table, to = column } = rule.references;
  const equal = column.map(
    (name, index) => `own.${identifier(name)} = parent.${identifier(to[index] as string)}`,
  );
  return `select distinct ${columnList(column, 'own')} from ${rows} as own where ${present(column)}
    and not exists (from ${viewName(keyOfTable(table))} as parent where ${equal.join(' and ')})`;
}
