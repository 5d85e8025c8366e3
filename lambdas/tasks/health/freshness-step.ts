import { StaleDataError } from '../../../pipeline/errors.ts';
import { describeAge, freshnessAt } from '../../../pipeline/freshness.ts';
import type { Notice, TableFreshness } from '../../../pipeline/health.ts';
import { type EntityPlan, entityOf, type FreshnessPlan } from '../../../pipeline/plan.ts';
import { identifier } from '../../../pipeline/sql.ts';
import { NO_ROWS } from '../../../pipeline/summary.ts';
import { count, listSome } from '../../../pipeline/text.ts';
import { withWarnings } from '../../lake/receipts.ts';
import type { StepResult } from '../../protocol/step.ts';
import { FileSet } from '../../sql/file-set.ts';
import type { TaskContext } from '../../step/task-kind.ts';
import { Journal } from './journal.ts';
import { surelyReached } from './latest-data.ts';
import { sendNotices } from './send-notices.ts';
import { iso } from './state.ts';

/** Measures the age of each table that declares `freshness`, and fails the run past an error age. */
export async function freshnessStep(
  context: TaskContext,
  { upstream }: FreshnessPlan,
): Promise<StepResult> {
  const { asOf, runId, mode } = context.request.run;
  const tables: TableFreshness[] = [];
  for (const key of upstream) tables.push(await measure(context, entityOf(context.plan, key)));

  if (mode !== 'validate') {
    const [journal, author] = [new Journal(context), { at: asOf, runId }];
    await journal.amend(author, (state) => {
      if (asOf < (state.freshness?.asOf ?? asOf)) return undefined;
      const before = new Map(state.freshness?.tables.map(({ entity, status }) => [entity, status]));
      const worsened = tables.filter(
        ({ entity, status }) =>
          status !== 'fresh' && status !== before.get(entity) && before.get(entity) !== 'error',
      );
      return {
        state: { ...state, freshness: { asOf, runId, recordedAt: iso(Date.now()), tables } },
        notices: worsened.map((table) => toNotice(table, asOf)),
      };
    });
    await sendNotices(context, journal, author);
  }

  const having = (wanted: TableFreshness['status']): string[] =>
    tables.filter(({ status }) => status === wanted).map(describeAge);
  if (having('error').length > 0)
    throw new StaleDataError(`Past the error age: ${listSome(having('error'), 20)}.`, {
      suggestion:
        'Find out why the source has stopped delivering, or raise freshness.errorAfterMinutes.',
    });
  const warnings = withWarnings(
    undefined,
    having('warning').map((age) => `Past its warning age: ${age}.`),
  );
  return {
    outcome: 'done',
    report: {
      counts: NO_ROWS,
      warnings,
      health: `${having('fresh').length} of ${count(tables.length, 'table')} fresh`,
    },
  };
}

async function measure(context: TaskContext, entity: EntityPlan): Promise<TableFreshness> {
  const asOf = Date.parse(context.request.run.asOf);
  return freshnessAt(entity, await latestData(context, entity, asOf), asOf);
}

/** Rows from the future are left out, as one wrong clock would keep a table fresh for ever. */
async function latestData(
  { inputs, workspace }: TaskContext,
  entity: EntityPlan,
  asOf: number,
): Promise<number | undefined> {
  const { store, content } = await inputs.table(entity.key);
  if (!content?.files.length) return undefined;
  const column = entity.freshness?.column;
  const reachedSurely = surelyReached(entity, content, asOf);
  if (!column) return reachedSurely;

  const times = await FileSet.ofRows(workspace, store, content).scan({
    where: [{ column, min: reachedSurely, max: asOf }],
    columns: [column],
  });
  const { latest } = await workspace.db.row<{ latest: number | null }>(`
    select max(at_ms) as latest from (select epoch_ms(${identifier(column)}::timestamptz) as at_ms from ${times}) where at_ms <= ${asOf}`);
  return latest ?? undefined;
}

function toNotice(table: TableFreshness, at: string): Notice {
  const { entity, status } = table;
  return {
    id: `freshness-${status}/${entity}/${at}`,
    kind: `freshness-${status}`,
    subject: entity,
    severity: status === 'error' ? 'high' : 'medium',
    at,
    text: `${describeAge(table)}.`,
  };
}
