import { isDeepStrictEqual } from 'node:util';
import type { TransformContext, TransformEntity } from '../../pipeline/definition.ts';
import { PermanentError } from '../../pipeline/errors.ts';
import { type EntityKey, keyOfTable, SNAPSHOT_DATE, tableName } from '../../pipeline/names.ts';
import { entityOf, type SqlSourcePlan, type TransformSourcePlan } from '../../pipeline/plan.ts';
import { columnList, viewName } from '../../pipeline/sql.ts';
import { isDated, isKeyed } from '../../pipeline/traits.ts';
import type { Table } from '../lake/table.ts';
import type { Position, Progress } from '../lake/table-state.ts';
import type { Batch } from '../sql/batch.ts';
import { runQuery } from '../sql/run-query.ts';
import { findColumn } from '../sql/types.ts';
import { defineView } from '../sql/views.ts';
import { datesIn } from '../write/modes/snapshot-dates.ts';
import { requireIterable, unpack } from './extract-source.ts';
import { alignPositions } from './positions.ts';
import { declarationOf, type Source, type SourceContext, type SourceRead } from './source.ts';
import { RecordMapper } from './text/record-mapper.ts';
import { TextRows } from './text/text-rows.ts';

/** Rows made from other tables, by SQL or by a `transform` function. */
export class TableSource implements Source {
  constructor(
    private readonly context: SourceContext,
    private readonly plan: SqlSourcePlan | TransformSourcePlan,
  ) {}

  /** An incremental entity has work when that one input has moved, and any other when any has. */
  async hasNew(consumed: Progress): Promise<boolean> {
    const { incremental } = this.plan;
    if (!incremental) return this.inputsChanged(consumed);
    const { position } = await this.context.inputs.table(incremental);
    return !isDeepStrictEqual(position, (await this.positionsIn(consumed))?.[incremental]);
  }

  async inputsChanged(consumed: Progress): Promise<boolean> {
    const { positions, clock } = await this.present();
    return (
      clock !== consumed.clock || !isDeepStrictEqual(positions, await this.positionsIn(consumed))
    );
  }

  async reasonToRebuild(consumed: Progress): Promise<string | undefined> {
    const { incremental } = this.plan;
    const read = incremental && (await this.positionsIn(consumed))?.[incremental];
    if (!incremental || !read) return undefined;
    const query = this.plan.kind === 'sql' ? this.plan : undefined;
    if (query?.filtersByClock && (await this.present()).clock !== consumed.clock)
      return 'it filters by the clock, which has moved';
    const { position, content } = await this.context.inputs.table(incremental);
    if (position?.tableId === read.tableId && position.generation === read.generation)
      return undefined;

    // This run redid a range upstream, and is about to redo the same range here.
    const { entity, inputs, run } = this.context;
    const sameRange =
      query?.passesTimeThrough &&
      content?.backfilledBy === run.runId &&
      content.generation === read.generation + 1 &&
      entityOf(inputs.plan, incremental).timeColumn === entity.timeColumn;
    return sameRange ? undefined : `rows of ${tableName(incremental)} were replaced or deleted`;
  }

  async lostInputs(): Promise<string[]> {
    return [];
  }

  async next(consumed: Progress, upTo?: Progress): Promise<SourceRead> {
    const { reads, incremental, lineage } = this.plan;
    const { inputs } = this.context;
    const present = await this.present();
    const end = incremental && (await this.positionsIn(upTo ?? present))?.[incremental];
    const start = incremental && (await this.positionsIn(consumed))?.[incremental];
    await inputs.define(
      reads.filter((key) => !end || key !== incremental),
      lineage,
    );

    const reached = end && (await this.defineNewRows(incremental, start, end));
    return {
      ...this.traits(),
      incoming: await this.compute(),
      progress: reached
        ? { ...present, positions: { ...present.positions, [incremental]: reached } }
        : present,
      done: reached?.seq === end?.seq,
      snapshotDates: await this.snapshotDatesRead(),
    };
  }

  /** All that is new as one batch, for an engine that reads the rows itself. `after` bounds the incremental input. */
  async whole(consumed: Progress): Promise<{ batch: Omit<SourceRead, 'incoming'>; after: number }> {
    const { incremental } = this.plan;
    const start = incremental && (await this.positionsIn(consumed))?.[incremental];
    return {
      batch: { ...this.traits(), progress: await this.present(), done: true },
      after: start?.seq ?? 0,
    };
  }

  private traits(): Omit<SourceRead, 'incoming' | 'progress' | 'done'> {
    const { reads, incremental } = this.plan;
    const { inputs, entity } = this.context;
    const appendOnly = incremental && entityOf(inputs.plan, incremental).write.mode === 'append';
    return {
      idle: false,
      origin: reads.map(tableName).join(', ') || 'sql',
      ties: appendOnly ? 'neither' : 'arriving',
      whole: !incremental,
      presentOnly: !incremental && entity.write.mode === 'append' && entity.clock !== undefined,
      restates: !incremental && entity.write.mode !== 'append',
    };
  }

  /** Taken from the input, as a snapshot is complete even when the query keeps none of its rows. */
  private async snapshotDatesRead(): Promise<string[] | undefined> {
    const { entity, inputs, workspace } = this.context;
    const { incremental } = this.plan;
    if (!incremental || !isKeyed(entity.write) || !isDated(entity.write)) return undefined;
    if (!findColumn((await inputs.table(incremental)).content?.columns ?? [], SNAPSHOT_DATE))
      return undefined;
    return datesIn(workspace, viewName(incremental));
  }

  private upstreamTables(): Promise<{ key: EntityKey; table: Table }[]> {
    const { entity, inputs } = this.context;
    return Promise.all(
      entity.upstream.map(async (key) => ({ key, table: await inputs.table(key) })),
    );
  }

  private async positionsIn(progress: Progress): Promise<Progress['positions']> {
    return alignPositions(progress, await this.upstreamTables());
  }

  /** Where every input stands now. */
  private async present(): Promise<Progress> {
    const { entity, asOf } = this.context;
    const positions = (await this.upstreamTables()).flatMap(({ key, table: { position } }) =>
      position ? [[key, position] as const] : [],
    );
    const clock = entity.clock && (entity.clock === 'date' ? asOf.slice(0, 10) : asOf);
    return { positions: Object.fromEntries(positions), clock };
  }

  private async defineNewRows(
    key: EntityKey,
    start: Position | undefined,
    upTo: Position,
  ): Promise<Position> {
    const { inputs, workspace, entity } = this.context;
    const input = await inputs.relation(key);
    if (!input) return upTo;
    const { files, condition, reached } = await input.changesSince(start, {
      upTo,
      maxBytes: entity.step.maxBytes,
    });
    const relation = `(from ${await files.scan()} where ${condition})`;
    await defineView(workspace.db, key, { relation, columns: input.columns }, this.plan.lineage);
    return reached;
  }

  private async compute(): Promise<Batch> {
    const { workspace, entity, warn, code } = this.context;
    if (this.plan.kind === 'sql') return runQuery(workspace, this.plan);

    const rows = TextRows.create(workspace, this.plan.reading, entity.schemaDrift, warn);
    const mapper = new RecordMapper(rows);
    const read: TransformContext['read'] = (table, { orderBy } = {}) => {
      const key = keyOfTable(table);
      if (!this.plan.reads.includes(key)) {
        throw new PermanentError(`transform reads ${table}, which is not in reads.`, {
          suggestion: 'Add it there.',
        });
      }
      const order = orderBy ? `order by ${columnList([orderBy].flat())}` : '';
      return workspace.db.batches(`from ${viewName(key)} ${order}`);
    };
    const declaration = await declarationOf<TransformEntity>(this.context);
    const output = await declaration.transform({ ...code, read });
    for await (const page of requireIterable(output, 'transform')) {
      for (const record of unpack(page).rows)
        await mapper.add(record, { origin: 'A row from transform' });
    }
    await mapper.finish();
    return rows.toBatch();
  }
}
