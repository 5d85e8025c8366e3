// Admitted backfills enter the table in their order, one commit each. That commit holds the
// backfill's number and its result, so each enters once, and again after a rebuild.

import { messageOf, truncate } from '../../../../pipeline/error-record.ts';
import { isPermanent } from '../../../../pipeline/errors.ts';
import type { Backfill, BackfillResult } from '../../../../pipeline/health.ts';
import { BACKFILL_ORIGIN, SOURCE_FILE } from '../../../../pipeline/names.ts';
import { entityOf } from '../../../../pipeline/plan.ts';
import { columnList, literal } from '../../../../pipeline/sql.ts';
import type { Table } from '../../../lake/table.ts';
import type { Content } from '../../../lake/table-state.ts';
import { createOnce, type LedgerKey, sortable } from '../../../ledger/ledger.ts';
import { TextRows } from '../../../sources/text/text-rows.ts';
import { reconcile, tableColumns } from '../../../sql/table-schema.ts';
import { targetOf } from '../../../step/target.ts';
import { Verdicts } from '../../../write/guards.ts';
import { writeRows } from '../../../write/modes/modes.ts';
import { holdFailedRows, quarantineOf } from '../../../write/quarantine.ts';
import { checkRows } from '../../../write/rules.ts';
import type { FeedsContext } from '../feeds-context.ts';
import { HEALTH_PARTITION } from '../journal.ts';
import { readingOfEntity } from './fetch-rows.ts';
import { newReadings } from './new-readings.ts';
import { withBackfill } from './queue.ts';

const ENTRIES_PER_STEP = 25;

/** Gives the table as it then stands, and whether backfills are left for another step. */
export async function enterAdmitted(
  context: FeedsContext,
  found: Table,
): Promise<{ table: Table; more: boolean }> {
  let table = found;
  for (let entries = 0; ; entries++) {
    await noteResult(context, table);
    const { backfills, batches } = await context.journal.read();
    const batch = (table.content?.backfill?.batch ?? 0) + 1;
    const more = table.content !== undefined && batch <= batches;
    if (!more || entries >= ENTRIES_PER_STEP) return { table, more };

    const backfill =
      backfills.find((one) => one.batch === batch && one.status === 'admitted') ??
      (await context.ledger.get<Backfill>(enteredKey(batch)))?.value;
    const committed = await enter(context, table, batch, backfill);
    table = committed === 'conflict' ? await table.latest() : committed;
  }
}

function enteredKey(batch: number): LedgerKey {
  return { partition: HEALTH_PARTITION, id: `entered#${sortable(batch, 10)}` };
}

/** Copies the latest commit's result to the journal, before another commit replaces it. */
async function noteResult(
  { journal, author, ledger, warn }: FeedsContext,
  { content }: Table,
): Promise<void> {
  const { batch, result, refusal } = content?.backfill ?? {};
  if (!batch) return;
  await journal.amend(author, async (state) => {
    const backfill = state.backfills.find(
      (one) => one.batch === batch && one.status === 'admitted' && !one.result,
    );
    if (!backfill) return undefined;
    if (result) await createOnce(ledger, enteredKey(batch), backfill);
    else warn(`Backfill ${backfill.id} was refused: ${refusal}`);
    return {
      state: withBackfill(
        state,
        backfill.id,
        result ? { result } : { status: 'rejected', reason: refusal },
      ),
    };
  });
}

/** A backfill that was refused, now or before, only uses up its number. */
async function enter(
  context: FeedsContext,
  table: Table,
  batch: number,
  backfill: Backfill | undefined,
): Promise<Table | 'conflict'> {
  const published = table.content as Content;
  const { content, ...outcome } = backfill
    ? await withRows(context, table, backfill).catch((error: unknown) => {
        if (!isPermanent(error)) throw error;
        return { content: published, refusal: truncate(messageOf(error), 1000) };
      })
    : { content: published };
  context.code.signal.throwIfAborted();
  return table.commit({
    operation: 'BACKFILL',
    details: { runId: context.request.run.runId, backfill: backfill?.id, ...outcome },
    publish: { ...content, backfill: { batch, ...outcome } },
    // With no receipt on top, a resume will not take the table back to before this.
    state: { receipt: undefined },
  });
}

async function withRows(
  context: FeedsContext,
  table: Table,
  backfill: Backfill,
): Promise<{ content: Content; result: BackfillResult }> {
  const { plan, feeds, workspace, lake, inputs, request, warn } = context;
  const { run } = request;
  const entity = entityOf(plan, feeds.from);
  const published = table.content as Content;

  const text = TextRows.create(workspace, readingOfEntity(entity), 'ignore', warn);
  const fetched = `read_parquet(${literal(await workspace.fetch(lake, backfill.file as string))}, hive_partitioning = false)`;
  const wanted = await workspace.db.columnsOf(`from ${text.table}`);
  await text.insert(
    `select ${columnList(wanted)} from (from ${text.table} union all by name from ${fetched})`,
  );
  const incoming = text.toBatch();
  const start = {
    ...published,
    columns: reconcile(entity, published.columns, tableColumns(entity, incoming.columns), warn),
  };

  await inputs.define(entity.ruleReads);
  const { checked, result } = await newReadings(
    context,
    table,
    backfill,
    await checkRows(workspace, entity, incoming),
  );
  const load = { entity, table, workspace, run, asOf: run.asOf, options: {}, info: warn, warn };
  const written = await writeRows(targetOf(load, start), checked, {
    ties: 'stored',
    whole: false,
    snapshotDates: [],
  });
  await new Verdicts(load).judgeTable(targetOf(load, written.content));

  // When a range has been reprocessed, the rows that it held back outside that range are still there.
  const origin = BACKFILL_ORIGIN + backfill.id;
  const before = quarantineOf(workspace, table.store, start);
  const others =
    checked.rowsFailed > 0
      ? await before.edit({ removeWhere: `${SOURCE_FILE} = ${literal(origin)}` })
      : before;
  const quarantine = await holdFailedRows(others, entity, checked, {
    runId: run.runId,
    seq: table.nextSeq,
    origin,
  });
  const content = {
    ...written.content,
    quarantine: quarantine.files,
    dataSeq: result.rows > 0 ? table.nextSeq : published.dataSeq,
    generation: published.generation + Number(written.removedRows),
  };
  return { content, result };
}
