import type { PipelineDefinition } from '../../pipeline/definition.ts';
import { toErrorRecord } from '../../pipeline/error-record.ts';
import { isPermanent, QualityThresholdError } from '../../pipeline/errors.ts';
import type { Log } from '../../pipeline/log.ts';
import { SNAPSHOT_DATE } from '../../pipeline/names.ts';
import { bindParams, withParams } from '../../pipeline/params.ts';
import {
  type ExtractSourcePlan,
  entityOf,
  type FileSourcePlan,
  type Plan,
  type Reading,
} from '../../pipeline/plan.ts';
import { isBackfill } from '../../pipeline/run-options.ts';
import type { DatabaseOptions } from '../duckdb/database.ts';
import { Workspace } from '../duckdb/workspace.ts';
import { codeContext, type SecretReader } from '../ingest/code-context.ts';
import { ExtractSource } from '../ingest/extract-source.ts';
import { FileSource } from '../ingest/files/file-source.ts';
import { Inputs } from '../ingest/inputs.ts';
import type { Source, SourceContext } from '../ingest/source.ts';
import { TableSource } from '../ingest/table-source.ts';
import { loadReport, receiptOf, writerId } from '../lake/receipts.ts';
import { followRenames, openCurrent } from '../lake/rename.ts';
import { Table } from '../lake/table.ts';
import type { Receipt } from '../lake/table-state.ts';
import { isMissingObject, type ObjectStore } from '../store/object-store.ts';
import { buildStep } from './build-step.ts';
import { type Lakes, lakeToWrite, openInput } from './lakes.ts';
import { planLoad } from './plan-load.ts';
import type { StepFailure, StepRequest, StepResult } from './step.ts';

/** All that a step touches. Lambda points it at S3, and a local run at a folder. */
export interface StepWorld extends Lakes {
  readonly plan: Plan;
  readonly definition: () => Promise<PipelineDefinition>;
  readonly landing: ObjectStore;
  readonly database: DatabaseOptions;
  readonly readSecret: SecretReader;
  /** Rows that stand in for the sources of some bronze entities. */
  readonly givenRows?: Readonly<Record<string, readonly object[]>>;
}

export interface StepControls {
  readonly log: Log;
  readonly signal: AbortSignal;
  /** Tells whoever reads this process's output what to keep out of it. */
  readonly onSecret?: (value: string) => Promise<void>;
}

/** Does the next step of an entity, and commits it once or not at all. It never throws. */
export async function runStep(
  request: StepRequest,
  world: StepWorld,
  controls: StepControls,
): Promise<StepResult> {
  const commit = { underWay: false };
  try {
    const table = await Table.open(lakeToWrite(world, request.run, request.pass), request.entity);
    return await table.untilCommitted((latest) =>
      tryStep(request, world, controls, latest, commit),
    );
  } catch (error) {
    const refused =
      error instanceof QualityThresholdError
        ? (error.context.refused as StepFailure['refused'])
        : undefined;
    return {
      outcome: 'failed',
      error: toErrorRecord(error),
      permanent: isPermanent(error),
      unconfirmed: commit.underWay,
      refused,
    };
  }
}

async function tryStep(
  { entity: key, run, pass, attempt, options }: StepRequest,
  world: StepWorld,
  { log, signal, onSecret }: StepControls,
  found: Table,
  commit: { underWay: boolean },
): Promise<StepResult | 'conflict'> {
  if (found.state.abandoned.includes(writerId(run.runId, pass, attempt)))
    return { outcome: 'abandoned' };

  const warnings = new Set<string>();
  const warn = (message: string): void => {
    if (!warnings.has(message)) log({ level: 'warn', message });
    warnings.add(message);
  };
  const info = (message: string): void => log({ level: 'info', message });

  const { plan } = world;
  const bindings = bindParams(plan, run.params);
  const entity = withParams(entityOf(plan, key), bindings);
  const lake = lakeToWrite(world, run, pass);
  const table = await followRenames(lake, entity, found, { info, warn });
  if (table === 'conflict') return table;

  // A table's logical time never goes back, unless the user asks to redo the past.
  const tableTime = table.content?.asOf ?? run.asOf;
  const asOf =
    tableTime > run.asOf && run.mode !== 'full-refresh' && !isBackfill(run) ? tableTime : run.asOf;
  if (asOf !== run.asOf && entity.clock)
    warn(`The table is already as of ${asOf}, and only a full refresh turns that back.`);

  return Workspace.use({ ...world.database, asOf, bindings }, async (workspace) => {
    const inputs = new Inputs(
      workspace,
      plan,
      entity,
      (input) => openInput(world, run, pass, entityOf(plan, input)),
      warn,
    );
    const { landing, definition } = world;
    const realTable = run.mode === 'validate' ? await openCurrent(world.lake, entity) : table;
    const readSecret: SecretReader = async (name) => {
      const value = await world.readSecret(name);
      await onSecret?.(value);
      return value;
    };
    const base = {
      realTable,
      entity,
      run,
      asOf,
      table,
      workspace,
      landing,
      inputs,
      code: codeContext({ plan, bindings, mode: run.mode, asOf, attempt, signal, log, readSecret }),
      definition,
      info,
      warn,
    };
    const receipt = await receiptOf(table, run);
    const context = { ...base, lake, pass, options, receipt, source: sourceOf(base, world) };

    const change = await planLoad(context)
      .then(async (load) => (typeof load === 'string' ? load : buildStep(context, load, warnings)))
      .catch(async (error: unknown) => {
        if (
          isMissingObject(error) &&
          (await anyHasMoved([table, ...(await inputs.pinnedTables())]))
        )
          return 'conflict' as const;
        throw error;
      });
    if (change === 'conflict') return change;
    if (typeof change === 'string')
      return finish(change === 'superseded' ? change : 'done', table, receipt, warnings);

    // An extractor may answer the signal by simply stopping, and that is not the end of its input.
    signal.throwIfAborted();
    commit.underWay = true;
    const committed = await table.commit(change);
    commit.underWay = false;
    if (committed === 'conflict') return committed;
    const published = change.state?.receipt;
    return published?.done ? finish('done', committed, published, warnings) : { outcome: 'more' };
  });
}

/** Maintenance with a short retention can remove files from under a step, which then starts again. */
async function anyHasMoved(tables: readonly Table[]): Promise<boolean> {
  const moved = tables.map(
    async (table) => (await table.latest()).snapshot.version > table.snapshot.version,
  );
  return (await Promise.all(moved)).includes(true);
}

function sourceOf(context: SourceContext, { givenRows }: StepWorld): Source {
  const { source, key } = context.entity;
  if (source.kind === 'sql' || source.kind === 'transform') return new TableSource(context, source);
  const rows = givenRows?.[key];
  if (rows) return new ExtractSource(context, givenReading(source), () => [rows]);
  return source.kind === 'files'
    ? new FileSource(context, source)
    : new ExtractSource(context, source.reading);
}

/** Rows given in place of snapshot files bring their own date, since they have no path. */
function givenReading(source: FileSourcePlan | ExtractSourcePlan): Reading {
  if (source.kind === 'extract' || !source.snapshot) return source.reading;
  return {
    ...source.reading,
    columns: [...source.reading.columns, { name: SNAPSHOT_DATE, type: 'date' }],
  };
}

function finish(
  outcome: 'done' | 'superseded',
  table: Table,
  receipt: Receipt | undefined,
  warnings: ReadonlySet<string>,
): StepResult {
  if (receipt?.violation)
    return { outcome: 'failed', error: receipt.violation, permanent: true, unconfirmed: false };
  return { outcome, report: loadReport(table, receipt, warnings) };
}
