// A refresh checks only a part of its result, so the evidence for all of it comes from the stored files.

import { SOURCE_FILE } from '../../../pipeline/names.ts';
import { columnList, identifier } from '../../../pipeline/sql.ts';
import type { Content } from '../../lake/table-state.ts';
import { dataColumns } from '../../sql/table-schema.ts';
import { findColumn } from '../../sql/types.ts';
import { sourceColumnOf } from '../../write/broken-sources.ts';
import { type Evidence, evidenceIn } from '../../write/evidence.ts';
import { quarantineOf } from '../../write/quarantine.ts';
import { rowFiles } from '../../write/stored-files.ts';
import { targetOf, type WriteContext } from '../../write/write-context.ts';

/** Nothing is fetched until a message asks for it. */
export function evidenceInQuarantine(context: WriteContext, content: Content): Evidence {
  const { workspace, table, entity } = context;
  const { columns } = content;
  const sourceColumn = sourceColumnOf(entity, columns);
  const held = async (): Promise<string> => {
    const values = columnList(dataColumns(columns, content.layout), 'held');
    return `select _reasons as __reasons, struct_pack(${values}) as __raw, ${SOURCE_FILE}
      from ${await quarantineOf(workspace, table.store, content).scan()} as held`;
  };
  const over = (rows: string): Evidence =>
    evidenceIn(workspace.db, { table: `(${rows})`, columns }, sourceColumn);
  return {
    reasons: async () => over(await held()).reasons(),
    samples: async (reason) => over(await held()).samples(reason),
    async files() {
      if (!findColumn(columns, SOURCE_FILE)) return [];
      const passed = await rowFiles(targetOf(context, content)).scan({ columns: [SOURCE_FILE] });
      return over(`${await held()} union all by name select ${SOURCE_FILE} from ${passed}`).files();
    },
    async sources() {
      if (!sourceColumn) return [];
      const source = `${identifier(sourceColumn)}::varchar as ${identifier(sourceColumn)}`;
      const failed = await quarantineOf(workspace, table.store, content).scan();
      const passed = await rowFiles(targetOf(context, content)).scan({ columns: [sourceColumn] });
      return over(
        `select ${source}, _reasons as __reasons from ${failed} union all select ${source}, null from ${passed}`,
      ).sources();
    },
  };
}
