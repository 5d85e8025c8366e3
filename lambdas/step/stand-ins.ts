// Stores a test's rows as the tables of entities that its run does not build.

import { UnsafeWriteError } from '../../pipeline/errors.ts';
import { fingerprint } from '../../pipeline/fingerprint.ts';
import type { Log } from '../../pipeline/log.ts';
import { type EntityKey, RUN_ID, SEQ, tableName } from '../../pipeline/names.ts';
import { bindParams, type GivenParams } from '../../pipeline/params.ts';
import { type EntityPlan, entityOf } from '../../pipeline/plan.ts';
import { accumulatesResults, sourceTraits } from '../../pipeline/traits.ts';
import type { Column } from '../lake/delta-actions.ts';
import { migrate } from '../lake/migrate.ts';
import { Table } from '../lake/table.ts';
import type { StepWorld } from '../protocol/step.ts';
import { declaredShapes } from '../sources/declared-shape.ts';
import { TableRows } from '../sources/given/table-rows.ts';
import { Inputs } from '../sources/inputs.ts';
import { isRecord } from '../sources/text/field-text.ts';
import { alreadyTyped } from '../sql/batch.ts';
import { Workspace } from '../sql/workspace.ts';
import { publishRows } from '../write/publish-rows.ts';
import { inDuckDb } from '../write/write-batch.ts';
import { type WriteContext, writeContextOf } from '../write/write-context.ts';

export interface StandIn {
  readonly key: EntityKey;
  /** What the test calls the entity. */
  readonly name: string;
  readonly rows: readonly unknown[];
}

export interface StandInRequest {
  readonly standIns: readonly StandIn[];
  readonly params?: GivenParams;
  readonly asOf: string;
  readonly force?: boolean;
}

// Each commit stamps these anew, so those of copied rows are left out.
const STAMPS = [RUN_ID, SEQ];
const STAND_IN_RUN = { runId: 'given' };

export function storeStandIns(
  { lake, plan, database }: Pick<StepWorld, 'lake' | 'plan' | 'database'>,
  { standIns, params, asOf, force }: StandInRequest,
  log: Log,
): Promise<void> {
  const bindings = bindParams(plan, params);
  return Workspace.use({ ...database, asOf, bindings }, async (workspace) => {
    const keys = standIns.map(({ key }) => key);
    const shapes = await declaredShapes(workspace, plan, keys);
    for (const { key, name, rows } of standIns) {
      const declared = entityOf(plan, key);
      const columns = (shapes.get(key) ?? []).filter((column) => !STAMPS.includes(column.name));
      const warn = (message: string): void => log({ level: 'warn', entity: key, message });
      const opened = await Table.open(lake, key);
      if (!force && !mayReplace(declared, opened, warn)) continue;

      const entity = asPlainTable(declared);
      const inputs = new Inputs(workspace, plan, entity, (input) => Table.open(lake, input), warn);
      const scope = { lake, entity, workspace, inputs, run: STAND_IN_RUN, asOf, warn };
      const given = new TableRows(`sources[${JSON.stringify(name)}]`, columns, rows.map(unstamped));
      await opened.untilCommitted(async (latest) => {
        const table = await migrate(latest, plan);
        if (table === 'conflict') return table;
        return publish(writeContextOf({ ...scope, table, info: () => {} }), columns, given);
      });
    }
  });
}

/** With a `stateDir`, the table may hold rows that a run has loaded and could not load again. */
function mayReplace(entity: EntityPlan, { content }: Table, warn: WriteContext['warn']): boolean {
  if (!content || content.progress.givenRows || content.progress.borrowed) return true;
  if (!sourceTraits(entity.source).derived) {
    warn('Its given rows were not used, as it is not selected and a run has loaded its table.');
    return false;
  }
  if (!accumulatesResults(entity)) return true;
  throw new UnsafeWriteError(
    `The given rows would replace those of ${tableName(entity.key)}, which may be its history.`,
    { suggestion: 'Use another stateDir, or pass force: true to do without them.' },
  );
}

/** The rows are what the table holds, so they meet neither its rules nor its write mode. */
function asPlainTable(entity: EntityPlan): EntityPlan {
  const write = { mode: 'overwrite', partitionBy: [] } as const;
  return { ...entity, write, rules: [], tableRules: [], ruleReads: [] };
}

function unstamped(row: unknown): unknown {
  if (!isRecord(row)) return row;
  return Object.fromEntries(Object.entries(row).filter(([name]) => !STAMPS.includes(name)));
}

async function publish(
  context: WriteContext,
  columns: readonly Column[],
  given: TableRows,
): Promise<unknown> {
  const givenRows = fingerprint([columns, given.sql]);
  if (context.table.content?.progress.givenRows === givenRows) return 'unchanged';
  const batch = alreadyTyped(await given.store(context.workspace), columns);
  const rows = { batch, origin: 'sources', ties: 'arriving', whole: true } as const;
  return publishRows(context, inDuckDb(context, {}, rows), {
    threshold: 'enforce',
    draft: 'last',
    replacesOtherRows: true,
    record: () => ({ operation: 'OVERWRITE', content: { progress: { givenRows } } }),
  });
}
