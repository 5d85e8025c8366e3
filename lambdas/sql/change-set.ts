import { columnList, identifier } from '../../pipeline/sql.ts';
import type { FileChanges } from '../lake/changed-files.ts';
import type { Column } from '../lake/delta-actions.ts';
import { FileSet, type ScanOptions } from './file-set.ts';
import { findColumn } from './types.ts';
import type { Workspace } from './workspace.ts';

/**
 * A table of the rows that changed, in the columns that a reader uses. `__weight` says how many
 * copies of each were added, or removed if it is negative. Rows that a rewrite carried over cancel.
 */
export async function changeSet(
  workspace: Workspace,
  { layout }: FileSet,
  { added, removed }: FileChanges,
  used: ScanOptions['columns'],
): Promise<string> {
  const columns = used ? layout.columns.filter(isAmong(used)) : layout.columns;
  const weighted = async (files: FileChanges['added'], weight: number): Promise<string> => {
    const rows = await new FileSet(workspace, layout, files).scan({ columns: used });
    return `select ${weight} as __weight, ${columnList(columns)} from ${rows}`;
  };
  const rows = `${await weighted(added, 1)} union all ${await weighted(removed, -1)}`;
  const canCancel = added.length > 0 && removed.length > 0;
  return workspace.table('changes', canCancel ? netRows(`(${rows})`, columns) : rows);
}

/** A query that adds up the `__weight` of identical rows, and leaves out those that cancel. */
export function netRows(relation: string, columns: readonly Column[]): string {
  const values = columns.map(({ name }) => `first(${identifier(name)}) as ${identifier(name)}`);
  const grouping = columns.length > 0 ? `group by ${exactValues(columns, 'weighted')}` : '';
  return `select sum(weighted.__weight)::bigint as __weight, ${values}
    from ${relation} as weighted ${grouping} having sum(weighted.__weight) <> 0`;
}

/** Expressions that are all equal only for identical rows. SQL's equality takes 0.0 for -0.0. */
export function exactValues(columns: readonly Column[], alias: string): string[] {
  return columns.flatMap(({ name, type }) => {
    const value = `${alias}.${identifier(name)}`;
    return /"(float|double)"/.test(JSON.stringify(type)) ? [value, `${value}::varchar`] : [value];
  });
}

function isAmong(names: readonly string[]): (column: Column) => boolean {
  return (column) => names.some((name) => findColumn([column], name));
}
