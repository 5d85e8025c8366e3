import { writeFile } from 'node:fs/promises';
import type { Workspace } from '../lambdas/sql/workspace.ts';
import { literal } from '../pipeline/sql.ts';

/** Creates a table in `ops` from objects, whose camel-case fields become snake-case columns. */
export async function defineOpsTable(
  workspace: Workspace,
  name: string,
  types: Readonly<Record<string, string>>,
  rows: readonly object[],
): Promise<void> {
  const path = workspace.newPath();
  await writeFile(path, rows.map(toLine));
  const columns = Object.entries(types).map(([column, type]) => `"${column}": '${type}'`);
  await workspace.db.run(`create table ops.${name} as
    from read_json(${literal(path)}, format = 'newline_delimited', hive_partitioning = false, columns = { ${columns} })`);
}

function toLine(row: object): string {
  const named = Object.entries(row).map(([name, value]) => [
    name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`),
    value,
  ]);
  return `${JSON.stringify(Object.fromEntries(named))}\n`;
}
