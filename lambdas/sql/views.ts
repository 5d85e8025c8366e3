import { type EntityKey, LINEAGE_COLUMNS } from '../../pipeline/names.ts';
import { viewName } from '../../pipeline/sql.ts';
import type { Column } from '../lake/delta-actions.ts';
import type { Database } from './database.ts';
import { asGiven } from './types.ts';

/** Makes `layer.name` stand for a relation, with only some of its lineage columns. */
export async function defineView(
  db: Database,
  key: EntityKey,
  { relation, columns }: { relation: string; columns: readonly Column[] },
  lineage: readonly string[] = LINEAGE_COLUMNS,
): Promise<void> {
  const shown = columns.filter(
    ({ name }) => !LINEAGE_COLUMNS.includes(name) || lineage.includes(name),
  );
  await db.run(
    `create or replace view ${viewName(key)} as select ${shown.map(asGiven)} from ${relation}`,
  );
}
