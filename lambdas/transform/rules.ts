import { DuckDBTypeId } from '@duckdb/node-api';
import { messageOf } from '../../pipeline/error-record.ts';
import { SqlError } from '../../pipeline/errors.ts';
import { type EntityPlan, isKeyed, type RulePlan } from '../../pipeline/plan.ts';
import { columnList, enclosed, identifier, literal } from '../../pipeline/sql.ts';
import type { Database } from '../duckdb/database.ts';
import { asGiven, findColumn } from '../duckdb/types.ts';
import type { Workspace } from '../duckdb/workspace.ts';
import type { Column } from '../lake/delta-actions.ts';
import type { Incoming } from './incoming.ts';

/**
 * Rows with their verdicts. Beside the columns, the table has `__reasons` (null if the row passed),
 * `__raw` and `__unread` for those that did not, and `__deleted` from `deleteWhen`.
 */
export interface Checked {
  readonly table: string;
  readonly columns: readonly Column[];
  readonly rowsRead: number;
  readonly rowsFailed: number;
  /** The warning rules that passing rows broke, with how many. */
  readonly breaches: readonly { readonly rule: string; readonly rows: number }[];
}

export async function checkRows(
  workspace: Workspace,
  entity: EntityPlan,
  incoming: Incoming,
): Promise<Checked> {
  const { db } = workspace;
  const rules = [...entity.rules, ...rulesOfWrite(entity, incoming.columns)];
  const deleteWhen = (isKeyed(entity.write) && entity.write.deleteWhen) || 'false';
  const judged = rules.map((rule, index) => ({ ...rule, verdict: `__holds_${index}` }));
  const errors = judged.filter(({ severity }) => severity === 'error');
  const warnings = judged.filter(({ severity }) => severity === 'warn');

  const retyped = incoming.columns.filter(({ sqlType }) => sqlType).map(asGiven);
  const rows =
    retyped.length > 0
      ? `(select * replace (${retyped}) from ${incoming.relation})`
      : incoming.relation;
  await bindConditions(db, rows, [
    ...rules.map((rule) => ({ label: `Rule ${rule.name}`, sql: rule.sql })),
    { label: 'deleteWhen', sql: deleteWhen },
  ]);

  const verdicts = judged.map(({ sql, guarded, verdict }) => {
    // A rule that throws on one row, or gives null, fails that row and nothing else.
    return `coalesce(${guarded ? 'try' : ''}${enclosed(sql)}, false) as ${verdict}`;
  });
  const passes = ['__problems is null', ...errors.map(({ verdict }) => verdict)].join(' and ');
  const broken = errors.map(({ name, verdict }) => `if(${verdict}, null, ${literal(name)})`);
  const table = await workspace.table(
    'checked',
    `select ${columnList(incoming.columns)}, __unread, __deleted,
      case when ${passes} then null
        when __unread then __problems
        else list_concat(__problems, list_filter([${broken}]::varchar[], lambda r: r is not null))
      end as __reasons,
      case when not (${passes}) then __raw end as __raw,
      ${warnings.map(({ verdict }) => verdict)}
    from (
      select *, coalesce(${enclosed(deleteWhen)}, false) as __deleted, ${verdicts}
      from ${rows}
    )`,
  );

  const breached = warnings.map(
    ({ verdict }) => `count(*) filter (__reasons is null and not ${verdict})`,
  );
  const tally = await db.row<{ read: number; failed: number; breaches: number[] }>(
    `select count(*) as read, count(__reasons) as failed, [${breached}]::bigint[] as breaches from ${table}`,
  );
  const breaches = warnings
    .map(({ name }, index) => ({ rule: name, rows: tally.breaches[index] ?? 0 }))
    .filter(({ rows }) => rows > 0);
  return {
    table,
    columns: incoming.columns,
    rowsRead: tally.read,
    rowsFailed: tally.failed,
    breaches,
  };
}

/** What a row needs for the write mode to store it faithfully. */
export function rulesOfWrite({ write }: EntityPlan, columns: readonly Column[]): RulePlan[] {
  const rule = (name: string, sql: string): RulePlan => ({
    name,
    sql,
    severity: 'error',
    guarded: false,
  });
  const required = (role: string, name: string): RulePlan =>
    rule(`${name}: the ${role} is null`, `${identifier(name)} is not null`);
  return [
    ...(isKeyed(write) ? write.key.map((name) => required('key', name)) : []),
    ...(write.mode === 'scd2' ? write.orderBy.map((name) => required('orderBy value', name)) : []),
    ...write.partitionBy
      .filter((name) => findColumn(columns, name)?.type === 'string')
      .map((name) =>
        rule(
          `${name}: Delta reads an empty partition value as null; use nullif`,
          `${identifier(name)} is distinct from ''`,
        ),
      ),
  ];
}

/** Binds each condition alone, so that an error can say which one is wrong. */
async function bindConditions(
  db: Database,
  relation: string,
  conditions: readonly { label: string; sql: string }[],
): Promise<void> {
  await db.run(
    `create or replace table __shape as select columns(lambda c: not starts_with(c, '__')) from ${relation} limit 0`,
  );
  for (const { label, sql } of conditions) {
    const [column] = await db
      .columnsOf(`select ${enclosed(sql)} from __shape`)
      .catch((error: unknown) => {
        throw new SqlError(`${label}: ${messageOf(error)}`);
      });
    if (
      column?.type.typeId !== DuckDBTypeId.BOOLEAN &&
      column?.type.typeId !== DuckDBTypeId.SQLNULL
    ) {
      throw new SqlError(`${label} gives ${column?.type}, not true or false.`, {
        suggestion: 'Make it a comparison, such as amount > 0 or id is not null.',
      });
    }
  }
}
