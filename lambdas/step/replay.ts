import { PermanentError } from '../../pipeline/errors.ts';
import type { Log } from '../../pipeline/log.ts';
import { RUN_ID, SEQ, SNAPSHOT_DATE, SOURCE_FILE, tableName } from '../../pipeline/names.ts';
import type { Bindings } from '../../pipeline/params.ts';
import { type DeclaredColumn, type EntityPlan, entityOf, type Plan } from '../../pipeline/plan.ts';
import { columnList, identifier } from '../../pipeline/sql.ts';
import { type RowCounts, sumCounts } from '../../pipeline/summary.ts';
import type { Column } from '../lake/delta-actions.ts';
import { openCurrent } from '../lake/rename.ts';
import type { Table } from '../lake/table.ts';
import { Inputs } from '../sources/inputs.ts';
import { castText } from '../sources/text/casts.ts';
import { type Batch, SOURCE_FILE_COLUMN } from '../sql/batch.ts';
import { dataColumns, reconcile, tableColumns } from '../sql/table-schema.ts';
import { emptyRelation, findColumn, toSqlType } from '../sql/types.ts';
import { Workspace } from '../sql/workspace.ts';
import type { ObjectStore } from '../store/object-store.ts';
import { Verdicts } from '../write/guards.ts';
import { writeRows } from '../write/modes/modes.ts';
import { holdFailedRows, quarantineOf } from '../write/quarantine.ts';
import { checkRows } from '../write/rules.ts';
import { requireSameLayout } from './plan-load.ts';
import { targetOf } from './target.ts';

export interface ReplayRequest {
  readonly lake: ObjectStore;
  readonly temporaryFolder: string;
  readonly plan: Plan;
  readonly entity: EntityPlan;
  readonly bindings: Bindings;
  /** Stamped on the released rows as their run. */
  readonly replayId: string;
  /** Releases the rows even if a guard would refuse them. */
  readonly force?: boolean;
  readonly log: Log;
}

export interface Replayed extends RowCounts {
  readonly released: number;
  readonly stillHeld: number;
}

const PROVENANCE = ['_origin', RUN_ID, SEQ];

/** Checks held rows against today's rules. One commit moves those that pass, so each moves once. */
export async function replayQuarantine(request: ReplayRequest): Promise<Replayed> {
  const asOf = new Date().toISOString();
  const table = await openCurrent(request.lake, request.entity);
  return table.untilCommitted((latest) =>
    Workspace.use(
      { folder: request.temporaryFolder, asOf, bindings: request.bindings },
      (workspace) => replay(request, latest, workspace, asOf),
    ),
  );
}

async function replay(
  { lake, plan, entity, replayId: runId, log }: ReplayRequest,
  table: Table,
  workspace: Workspace,
  asOf: string,
): Promise<Replayed | 'conflict'> {
  const published = table.content;
  if (!published)
    throw new PermanentError(
      `${tableName(entity.key)} has not been built yet, so it holds no rows back.`,
    );
  const warn = (message: string): void => log({ level: 'warn', entity: entity.key, message });
  const context = {
    entity,
    table,
    workspace,
    asOf,
    options: {},
    run: { runId, mode: 'incremental' as const },
    info: warn,
    warn,
  };
  requireSameLayout(context, published);

  const before = quarantineOf(workspace, table.store, published);
  const held = await workspace.table('held', `from ${await before.scan()}`);
  const incoming = retype(
    workspace,
    entity,
    `(from ${held} where not __unread)`,
    published.columns,
  );
  const columns = reconcile(
    entity,
    published.columns,
    tableColumns(
      entity,
      incoming.columns.filter(({ name }) => name !== SEQ),
    ),
    warn,
  );
  const start = { ...published, columns };

  await new Inputs(
    workspace,
    plan,
    entity,
    (key) => openCurrent(lake, entityOf(plan, key)),
    warn,
  ).define(entity.ruleReads);
  const checked = await checkRows(workspace, entity, incoming);
  const released = checked.rowsRead - checked.rowsFailed;
  const stillHeld = (await before.count()) - released;
  const read = { rowsRead: released + stillHeld, rowsQuarantined: stillHeld };
  if (released === 0) return { ...sumCounts([read]), released, stillHeld };

  const written = await writeRows(targetOf(context, start), checked, {
    ties: 'later',
    whole: false,
    snapshotDates: [],
  });
  await new Verdicts(context).judgeTable(targetOf(context, written.content));
  const emptied = quarantineOf(workspace, table.store, { ...start, quarantine: [] });
  const unread = await emptied.append(
    `from ${emptyRelation(emptied.layout.columns)} union all by name from ${held} where __unread`,
  );
  const quarantine = await holdFailedRows(unread, entity, checked, {
    runId,
    seq: table.nextSeq,
    origin: 'replay',
  });

  const result = { ...sumCounts([read, written.counts]), released, stillHeld };
  const generation = published.generation + (written.removedRows ? 1 : 0);
  const publish = {
    ...written.content,
    quarantine: quarantine.files,
    dataSeq: table.nextSeq,
    generation,
  };
  // With no receipt on top, a resume will not take the table back to before this.
  const state = { receipt: undefined };
  return (await table.commit({
    state,
    operation: 'REPLAY',
    details: { runId, ...result },
    publish,
  })) === 'conflict'
    ? 'conflict'
    : result;
}

/** The held text, typed as today's definition says. Each row keeps the `_seq` at which it was held. */
function retype(
  workspace: Workspace,
  { source, write }: EntityPlan,
  held: string,
  stored: readonly Column[],
): Batch {
  const data = dataColumns(stored, write);
  const hasFile = findColumn(stored, SOURCE_FILE) !== undefined;
  const heldAt = { name: SEQ, type: 'long' };

  if (source.kind === 'sql') {
    const columns = [...data, ...(hasFile ? [SOURCE_FILE_COLUMN] : []), heldAt];
    const typed = columns.map(
      ({ name, type }) =>
        `cast(held.${identifier(name)} as ${toSqlType(type)}) as ${identifier(name)}`,
    );
    const raw = `struct_pack(${columnList([...data, SOURCE_FILE, ...PROVENANCE], 'held')})`;
    return {
      columns,
      relation: `(select ${typed}, null::varchar[] as __problems, false as __unread, ${raw} as __raw from ${held} as held)`,
    };
  }

  const declared = source.reading.columns;
  const isDeclared = ({ name }: Column): boolean =>
    declared.some((column) => column.name.toLowerCase() === name.toLowerCase());
  // What steplake added itself: a snapshot's date, and the text columns of an evolving schema.
  const added = data
    .filter(
      (column) =>
        !isDeclared(column) && (column.type === 'string' || column.name === SNAPSHOT_DATE),
    )
    .map(
      ({ name }): DeclaredColumn => ({ name, type: name === SNAPSHOT_DATE ? 'date' : 'string' }),
    );
  const blanks = emptyRelation(
    [...declared, { name: '__problem' }].map(({ name }) => ({ name, type: 'string' })),
  );
  const reading = { ...source.reading, columns: [...declared, ...added] };
  const cast = castText(
    workspace,
    `(from ${blanks} union all by name from ${held})`,
    reading,
    PROVENANCE,
  );
  return {
    columns: [...cast.columns, heldAt],
    relation: `(select *, __raw.${SEQ} as ${SEQ} from ${cast.relation})`,
  };
}
