import type { Column } from '../lake/delta-actions.ts';
import type { Content } from '../lake/table-state.ts';
import { reconcile, tableColumns } from '../sql/table-schema.ts';
import { findColumn } from '../sql/types.ts';
import type { Target } from '../write/modes/write-mode.ts';
import { type Load, type LoadContext, layoutOf } from './plan-load.ts';

export function targetOf(
  {
    workspace,
    table,
    entity,
    run,
    asOf,
  }: Pick<LoadContext, 'workspace' | 'table' | 'entity' | 'asOf'> & { run: { runId: string } },
  content: Content,
): Target {
  return {
    workspace,
    store: table.store,
    content,
    write: entity.write,
    runId: run.runId,
    seq: table.nextSeq,
    asOf,
  };
}

/** The columns that the table holds the load to, if any. */
export function storedColumns(
  { entity, table, run }: LoadContext,
  load: Load,
): readonly Column[] | undefined {
  const published = table.content;
  const mayReshape =
    run.mode === 'full-refresh' || published?.definitionHash !== entity.definitionHash;
  return (load.content ?? (mayReshape ? undefined : published))?.columns;
}

/** The content that a batch is written to, with the columns that the drift policy allows. */
export function startingContent(
  context: LoadContext,
  load: Load,
  incoming: readonly Column[],
): Content {
  const { entity, asOf, warn } = context;
  const wanted = tableColumns(entity, incoming);
  const stored = storedColumns(context, load);
  const columns = stored ? reconcile(entity, stored, wanted, warn) : wanted;
  const arrangement = {
    columns,
    partitionBy: entity.write.partitionBy.map((name) => findColumn(columns, name)?.name ?? name),
    layout: layoutOf(entity.write),
  };
  const empty = {
    files: [],
    sideFiles: [],
    quarantine: [],
    progress: {},
    generation: 0,
    dataSeq: 0,
  };
  return { ...empty, definitionHash: entity.definitionHash, asOf, ...load.content, ...arrangement };
}
