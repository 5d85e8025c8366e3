// Admitted backfills enter the table in their order, one commit each. That commit holds the
// backfill's number and its result, so each enters once, and again after a rebuild.

import { messageOf, truncate } from '../../../../pipeline/error-record.ts';
import { isPermanent } from '../../../../pipeline/errors.ts';
import type { Backfill, BackfillResult } from '../../../../pipeline/health.ts';
import { BACKFILL_ORIGIN, SOURCE_FILE } from '../../../../pipeline/names.ts';
import { bindParams, withParams } from '../../../../pipeline/params.ts';
import type { EntityPlan } from '../../../../pipeline/plan.ts';
import { entityOf } from '../../../../pipeline/plan.ts';
import { columnList, literal } from '../../../../pipeline/sql.ts';
import type { Table } from '../../../lake/table.ts';
import type { Content } from '../../../lake/table-state.ts';
import { createOnce, type LedgerKey, sortable } from '../../../ledger/ledger.ts';
import { withholdInWrite } from '../../../lineage/withhold.ts';
import { TextRows } from '../../../sources/text/text-rows.ts';
import type { Batch } from '../../../sql/batch.ts';
import { readMaskKeys, requireSameMasks } from '../../../write/masks.ts';
import type { CommitRecord } from '../../../write/publish-rows.ts';
import { publishRows } from '../../../write/publish-rows.ts';
import { quarantineOf } from '../../../write/quarantine.ts';
import { inDuckDb } from '../../../write/write-batch.ts';
import { writeContextOf } from '../../../write/write-context.ts';
import type { FeedsContext } from '../feeds-context.ts';
import { HEALTH_PARTITION } from '../journal.ts';
import { readingOfEntity } from './fetch-rows.ts';
import { newReadings } from './new-readings.ts';
import { withBackfill } from './queue.ts';

type Outcome = Omit<NonNullable<Content['backfill']>, 'batch'>;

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
  const recordOf = (outcome: Outcome): CommitRecord => {
    context.code.signal.throwIfAborted();
    return {
      operation: 'BACKFILL',
      details: { runId: context.request.run.runId, backfill: backfill?.id, ...outcome },
      content: { backfill: { batch, ...outcome } },
      // A resume that found its own receipt here could redo its load from an earlier version, and undo this.
      state: { receipt: undefined },
    };
  };
  const passOver = (outcome: Outcome): Promise<Table | 'conflict'> => {
    const { content, ...change } = recordOf(outcome);
    return table.commit({ ...change, publish: { ...published, ...content } });
  };

  if (!backfill) return passOver({});
  // A backfill from before a mask was declared enters again after the refresh.
  const entity = entityOf(context.plan, context.feeds.from);
  requireSameMasks(entity, published, await readMaskKeys(entity, context.workspace, context.code));
  return publishReadings(context, table, backfill, recordOf).catch((error: unknown) => {
    if (!isPermanent(error)) throw error;
    return passOver({ refusal: truncate(messageOf(error), 1000) });
  });
}

async function publishReadings(
  context: FeedsContext,
  stored: Table,
  backfill: Backfill,
  recordOf: (outcome: Outcome) => CommitRecord,
): Promise<Table | 'conflict'> {
  const { plan, feeds, lake, workspace, inputs, request, warn } = context;
  const { run, options } = request;
  const entity = withParams(entityOf(plan, feeds.from), bindParams(plan, run.params));
  const table = await withholdInWrite(context, entity, stored);
  const { asOf } = run;
  const target = writeContextOf({ lake, entity, table, workspace, inputs, run, asOf, warn });
  const origin = BACKFILL_ORIGIN + backfill.id;
  const batch = await fetchedBatch(context, entity, backfill);

  let result: BackfillResult | undefined;
  const facts = { origin, ties: 'stored', whole: false, snapshotDates: [] } as const;
  const write = inDuckDb(
    target,
    { content: table.content },
    { batch, ...facts },
    {
      // When a range has been reprocessed, the rows that it held back outside that range are still there.
      async clear(content) {
        const removeWhere = `${SOURCE_FILE} = ${literal(origin)}`;
        const { files } = await quarantineOf(workspace, table.store, content).edit({ removeWhere });
        return { ...content, quarantine: files };
      },
      async select(all) {
        const sorted = await newReadings(context, table, backfill, all);
        result = sorted.result;
        return sorted.checked;
      },
    },
  );
  const outcome = await publishRows(target, write, {
    threshold: 'none',
    force: options.force,
    record: () => recordOf({ result }),
  });
  return typeof outcome === 'string' ? 'conflict' : outcome.table;
}

async function fetchedBatch(
  { workspace, lake, warn }: FeedsContext,
  entity: EntityPlan,
  { file }: Backfill,
): Promise<Batch> {
  const text = new TextRows(workspace, readingOfEntity(entity), 'ignore', warn);
  const fetched = `read_parquet(${literal(await workspace.fetch(lake, file as string))}, hive_partitioning = false)`;
  const wanted = await workspace.db.columnsOf(`from ${text.table}`);
  await text.insert(
    `select ${columnList(wanted)} from (from ${text.table} union all by name from ${fetched})`,
  );
  return text.toBatch();
}
