import { messageOf, toErrorRecord } from '../../pipeline/error-record.ts';
import { isPermanent, QualityThresholdError } from '../../pipeline/errors.ts';
import { bindParams, withParams } from '../../pipeline/params.ts';
import { entityOf } from '../../pipeline/plan.ts';
import { isBackfill } from '../../pipeline/run-options.ts';
import { lakeToWrite } from '../lake/lakes.ts';
import { migrate } from '../lake/migrate.ts';
import { loadReport, receiptOf, writerId } from '../lake/receipts.ts';
import { followRenames, openCurrent } from '../lake/rename.ts';
import { afterRebuild } from '../lake/sensitivity.ts';
import { Table } from '../lake/table.ts';
import type { Receipt } from '../lake/table-state.ts';
import { Inbox } from '../ledger/inbox.ts';
import { requireUnmaskedSubjects } from '../lineage/masked-subjects.ts';
import { requireValuesStayInTable, withholdInWrite } from '../lineage/withhold.ts';
import type {
  StepControls,
  StepFailure,
  StepRequest,
  StepResult,
  StepWorld,
} from '../protocol/step.ts';
import { codeContext } from '../sources/code-context.ts';
import { outOfRoom } from '../sql/database.ts';
import { Workspace } from '../sql/workspace.ts';
import { isMissingObject } from '../store/object-store.ts';
import { Erasures, subjectColumnsOf } from '../write/erasures.ts';
import { readMaskKeys } from '../write/masks.ts';
import { borrowedBy } from './borrowing.ts';
import { loadStep } from './load-step.ts';
import { runTask } from './run-task.ts';
import { inputsOfStep } from './step-inputs.ts';
import type { StepParts } from './step-parts.ts';
import type { StepTrace } from './step-trace.ts';

/** Gives a failure as its result, so it never throws. */
export async function runStepWith(
  parts: StepParts,
  request: StepRequest,
  world: StepWorld,
  controls: StepControls,
): Promise<StepResult> {
  const trace: StepTrace = { isCommitting: false };
  try {
    const task = world.plan.tasks.find(({ key }) => key === request.entity);
    if (task) return await runTask(parts.kindOf(task), task, request, world, controls, trace);

    const { key, source } = entityOf(world.plan, request.entity);
    const table = await Table.open(lakeToWrite(world, request.run, request.pass), key);
    const result = await table.untilCommitted((latest) =>
      tryStep(parts, request, world, controls, latest, trace),
    );
    if (source.kind === 'handoff' && request.run.mode !== 'validate') {
      // Only after the commit, as the upstream may then give that version up.
      const taken = (await table.latest()).content?.progress.handoff;
      if (taken) await new Inbox(await world.ledger(), source.from).markTaken(key, taken.place);
    }
    return result;
  } catch (thrown) {
    const error = ['ENOSPC', 'EDQUOT'].includes(
      (thrown as NodeJS.ErrnoException | undefined)?.code ?? '',
    )
      ? outOfRoom(messageOf(thrown))
      : thrown;
    const refused =
      error instanceof QualityThresholdError
        ? (error.context.refused as StepFailure['refused'])
        : undefined;
    return {
      outcome: 'failed',
      error: toErrorRecord(error),
      permanent: isPermanent(error),
      unconfirmed: trace.isCommitting,
      refused,
      // A commit that lands counts them in its receipt.
      bytesFetched: trace.isCommitting ? undefined : trace.workspace?.bytesFetched,
    };
  }
}

async function tryStep(
  parts: StepParts,
  request: StepRequest,
  world: StepWorld,
  controls: StepControls,
  found: Table,
  trace: StepTrace,
): Promise<StepResult | 'conflict'> {
  const { entity: key, run, pass, attempt } = request;
  const { log, signal } = controls;
  const names = [undefined, request.turn].map((turn) => writerId(run.runId, pass, attempt, turn));
  if (names.some((name) => found.state.abandoned.includes(name))) return { outcome: 'abandoned' };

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
  const migrated = await migrate(found, plan);
  if (migrated === 'conflict') return migrated;
  const current = await followRenames(lake, entity, migrated, { info, warn });
  if (current === 'conflict') return current;

  // A table's logical time never goes back, unless the user asks to redo the past.
  const tableTime = current.content?.asOf ?? run.asOf;
  const asOf =
    tableTime > run.asOf && run.mode !== 'full-refresh' && !isBackfill(run) ? tableTime : run.asOf;
  if (asOf !== run.asOf && entity.clock)
    warn(`The table is already as of ${asOf}, and only a full refresh turns that back.`);

  return Workspace.use({ ...world.database, asOf, bindings }, async (workspace) => {
    trace.workspace = workspace;
    const inputs = inputsOfStep(workspace, world, request, entity, warn);
    const table = await withholdInWrite({ workspace, inputs }, entity, current);
    requireValuesStayInTable(plan, entity, afterRebuild(table.state.sensitive));
    const realTable = run.mode === 'validate' ? await openCurrent(world.lake, entity) : table;
    const code = codeContext(request, world, controls, asOf);
    const forSource = {
      entity,
      run,
      asOf,
      table,
      realTable,
      workspace,
      inputs,
      code,
      world,
      info,
      warn,
    };
    const source = await parts.sourceOf(forSource);
    await requireUnmaskedSubjects(
      { workspace, plan, lake: world.lake },
      entity,
      subjectColumnsOf(entity, realTable),
    );
    const erasures = new Erasures({ lake: world.lake, entity, table: realTable, workspace, warn });
    const context = {
      ...forSource,
      request,
      source,
      erasures,
      borrowed: await borrowedBy(forSource),
      masks: await readMaskKeys(entity, workspace, code),
    };
    const receipt = await receiptOf(table, run);
    const beforeCommit = (): void => {
      // An extractor may answer the signal by simply stopping, and that is not the end of its input.
      signal.throwIfAborted();
      trace.isCommitting = true;
    };

    const executor = parts.executorOf(entity);
    const outcome = await loadStep({ context, executor, receipt, warnings, beforeCommit }).catch(
      async (error: unknown) => {
        const wasReading = !trace.isCommitting && isMissingObject(error);
        if (wasReading && (await anyHasMoved([table, ...(await inputs.pinnedTables())])))
          return 'conflict' as const;
        throw error;
      },
    );
    trace.isCommitting = false;
    trace.workspace = undefined;
    if (outcome === 'conflict') return outcome;
    if (typeof outcome === 'string')
      return finish(outcome === 'superseded' ? outcome : 'done', table, receipt, warnings);
    const { draft, receipt: published } = outcome.state;
    return !draft && published?.done
      ? finish('done', outcome, published, warnings)
      : { outcome: 'more' };
  });
}

/** Maintenance with a short retention can remove files from under a step, which then starts again. */
async function anyHasMoved(tables: readonly Table[]): Promise<boolean> {
  return (await Promise.all(tables.map((table) => table.hasMoved()))).includes(true);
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
