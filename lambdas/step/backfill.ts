// A backfill is a draft with the range cleared. It first takes what is new outside the range, and
// then reads every consumed input again for what is inside. So no row is lost, or taken twice.
import { UnsafeWriteError } from '../../pipeline/errors.ts';
import { SOURCE_FILE } from '../../pipeline/names.ts';
import type { RunScope } from '../../pipeline/run-options.ts';
import { identifier, literalList, timestamp } from '../../pipeline/sql.ts';
import { listSome } from '../../pipeline/text.ts';
import { findColumn } from '../duckdb/types.ts';
import type { Content } from '../lake/table-state.ts';
import type { Incoming } from '../transform/incoming.ts';
import { quarantineOf } from '../transform/quarantine.ts';
import { rowFiles } from '../transform/write/stored-files.ts';
import type { Target } from '../transform/write/write-mode.ts';
import { retractRows } from '../transform/write/write-rows.ts';
import type { LoadContext } from './plan-load.ts';

function inRange(time: string, { from, to }: RunScope): string {
  const bounds = [from && `${time} >= ${timestamp(from)}`, to && `${time} < ${timestamp(to)}`];
  return `coalesce(${bounds.filter(Boolean).join(' and ')}, false)`;
}

export function keepSide(
  context: LoadContext,
  incoming: Incoming,
  side: 'inside' | 'outside',
): Incoming {
  const inside = inRange(identifier(context.entity.timeColumn as string), context.run);
  return {
    ...incoming,
    relation: `(from ${incoming.relation} where ${side === 'inside' ? '' : 'not'} ${inside})`,
  };
}

export async function clearRange(context: LoadContext, target: Target): Promise<Content> {
  const { entity, run, workspace, table } = context;
  const column = identifier(entity.timeColumn as string);
  if (!findColumn(target.content.columns, entity.timeColumn as string)) return target.content;
  const inside = inRange(column, run);

  const lost = context.options.force
    ? []
    : await context.source.lostInputs(target.content.progress);
  if (lost.length > 0) {
    const needed = await workspace.db.rows<{ file: string }>(`
      select distinct ${SOURCE_FILE} as file from ${await rowFiles(target).scan()}
      where ${inside} and ${SOURCE_FILE} in ${literalList(lost)} order by 1`);
    if (needed.length > 0) {
      throw new UnsafeWriteError(
        `The range holds rows of files no longer in the landing area: ${listSome(needed.map(({ file }) => file))}.`,
        {
          suggestion: 'Put them back, or pass --force to do without them.',
        },
      );
    }
  }

  // Rows held before the entity had a timeColumn have only their raw text to go by.
  const heldAt = `coalesce(__time, try_cast(${column} as timestamptz))`;
  const quarantine = await quarantineOf(workspace, table.store, target.content).edit({
    removeWhere: inRange(heldAt, run),
  });
  return { ...(await retractRows(target, inside)), quarantine: quarantine.files };
}
