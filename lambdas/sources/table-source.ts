import { isDeepStrictEqual } from 'node:util';
import type { TransformContext, TransformEntity } from '../../pipeline/definition.ts';
import { PermanentError } from '../../pipeline/errors.ts';
import { type EntityKey, keyOfTable, SEQ, SNAPSHOT_DATE, tableName } from '../../pipeline/names.ts';
import {
  clockValueOf,
  entityOf,
  type SqlSourcePlan,
  type TransformSourcePlan,
} from '../../pipeline/plan.ts';
import { columnList, viewName } from '../../pipeline/sql.ts';
import { listSome } from '../../pipeline/text.ts';
import { accumulatesResults, isDated, writeTraits } from '../../pipeline/traits.ts';
import { snapshotAt } from '../lake/changed-files.ts';
import type { Draft, Progress } from '../lake/table-state.ts';
import type { Batch } from '../sql/batch.ts';
import { rangeOf } from '../sql/bounds.ts';
import { runQuery } from '../sql/run-query.ts';
import { findColumn } from '../sql/types.ts';
import { defineViews } from '../sql/views.ts';
import { FollowedKey } from './followed-key.ts';
import { holdsHistory } from './history.ts';
import { requireIterable, unpack } from './pages.ts';
import type { InputRemoval, InputTable } from './positions.ts';
import { alignPositions, positionsOf, removalsSince } from './positions.ts';
import { sharesErasures } from './shared-erasures.ts';
import { snapshotDatesIn } from './snapshot-dates.ts';
import type { ReadFacts, ReadRequest } from './source.ts';
import { declarationOf, type Source, type SourceContext, type SourceRead } from './source.ts';
import { RecordMapper } from './text/record-mapper.ts';
import { TextRows } from './text/text-rows.ts';

/** Rows made from other tables, by SQL or by a `transform` function. */
export class TableSource implements Source {
  private readonly followedKey: FollowedKey | undefined;

  constructor(
    private readonly context: SourceContext,
    private readonly plan: SqlSourcePlan | TransformSourcePlan,
  ) {
    const { incremental, followedKey } = plan;
    this.followedKey =
      incremental && followedKey && new FollowedKey(context, incremental, followedKey);
  }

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
    if (accumulatesResults(this.context.entity)) return this.reasonToStartOver(consumed);
    const { incremental } = this.plan;
    const read = incremental && (await this.positionsIn(consumed))?.[incremental];
    if (!incremental || !read) return undefined;
    const query = this.plan.kind === 'sql' ? this.plan : undefined;
    if (query?.filtersByClock && (await this.present()).clock !== consumed.clock)
      return 'it filters by the clock, which has moved';
    if (await this.missesRestoredRows(consumed, incremental))
      return `${tableName(incremental)} was restored after only a part of it had been read`;
    const removal = await this.incrementalRemoval(consumed);
    if (!removal || (query?.passesTimeThrough && this.redoesSameRange(removal))) return undefined;
    if (await this.followedKey?.canFollow(consumed, removal)) return undefined;
    if (await sharesErasures(this.context, incremental, consumed)) return undefined;
    return `rows of ${tableName(incremental)} were replaced or deleted`;
  }

  /** A backfill reads the incremental input again only as far as its first part did. */
  async changedUnder({ content, rereading }: Draft): Promise<boolean> {
    return Boolean(rereading && this.plan.incremental) && this.hasNew(content.progress);
  }

  async next({ consumed, upTo }: ReadRequest): Promise<SourceRead> {
    const { reads, incremental, lineage } = this.plan;
    const { inputs, workspace, entity } = this.context;
    const { maxBytes } = entity.step;
    this.warnOfBatches();
    const present = await this.present();
    const end = incremental && (await this.positionsIn(upTo ?? present))?.[incremental];
    const start = incremental && (await this.positionsIn(consumed))?.[incremental];
    const changes =
      end &&
      (await (await inputs.relation(incremental))?.changesSince(start, { upTo: end, maxBytes }));
    const views = (await inputs.views(reads, lineage)).map((view, index) =>
      changes && reads[index] === incremental
        ? {
            ...view,
            files: changes.files,
            condition: `${changes.condition} and ${view.condition ?? true}`,
          }
        : view,
    );
    const dated = await this.datedInput();
    const datesQuery = dated ? [`select ${SNAPSHOT_DATE} from ${viewName(dated)}`] : [];
    // A transform may read anything of its inputs.
    await defineViews(
      workspace,
      views,
      this.plan.kind === 'sql' ? [this.plan.sql, ...datesQuery] : undefined,
    );

    // A first step has no earlier rows to replace, and a backfill that reads again takes only its range.
    const restated =
      changes && start && !upTo
        ? await this.followedKey?.restate(
            consumed,
            changes,
            await this.incrementalRemoval(consumed),
          )
        : undefined;
    const reached = changes?.reached;
    return {
      ...(await this.facts()),
      ...restated,
      batch: await this.compute(),
      progress:
        incremental && reached
          ? { ...present, positions: { ...present.positions, [incremental]: reached } }
          : present,
      done: reached?.seq === end?.seq,
      snapshotDates: dated && (await snapshotDatesIn(workspace, viewName(dated))),
    };
  }

  /** All that is new as one batch, for an engine that reads the rows itself. `after` bounds the incremental input. */
  async whole(consumed: Progress): Promise<{ read: ReadFacts; after: number }> {
    const { incremental } = this.plan;
    this.warnOfBatches();
    const start = incremental && (await this.positionsIn(consumed))?.[incremental];
    return {
      read: { ...(await this.facts()), progress: await this.present(), done: true },
      after: start?.seq ?? 0,
    };
  }

  private warnOfBatches(): void {
    for (const warning of this.plan.batchWarnings ?? []) this.context.warn(warning);
  }

  private get origin(): string {
    return this.plan.reads.map(tableName).join(', ') || 'sql';
  }

  private async facts(): Promise<Omit<ReadFacts, 'progress' | 'done'>> {
    const { incremental } = this.plan;
    const { inputs, entity, table } = this.context;
    const input = incremental && entityOf(inputs.plan, incremental);
    const published = table.content?.progress ?? {};
    // What a deferred build could lose is what this stage's own inputs no longer give.
    const own = await Promise.all(
      this.plan.reads.map(async (key) => ({ key, table: await inputs.ownTable(key) })),
    );
    const removals = removalsSince(published, own);
    const inputLostRows = removals.some(({ corrected }) => !corrected);
    return {
      idle: false,
      origin: this.origin,
      ties: input && !writeTraits(input.write).keyed ? 'neither' : 'arriving',
      whole: !incremental,
      restates: !incremental && !writeTraits(entity.write).keepsRepeats,
      inputLostRows,
      presentOnly:
        (inputLostRows && accumulatesResults(entity)) || (await this.holdsHistory(published)),
      corrected: removals.some(({ corrected }) => corrected),
    };
  }

  /** An entity that accumulates results keeps the rows which its inputs delete, but not those they take back. */
  private async reasonToStartOver(consumed: Progress): Promise<string | undefined> {
    const removals = await this.removalsSince(consumed);
    const corrected = removals.filter(
      (removal) => removal.corrected && !this.redoesSameRange(removal),
    );
    if (corrected.length === 0) return undefined;

    const reason = `rows of ${listSome(corrected.map(({ key }) => tableName(key)))} were taken back`;
    const onlyCorrections = removals.every((removal) => removal.corrected);
    if (onlyCorrections && !(await this.holdsHistory(consumed))) return reason;
    this.context.warn(
      `Some ${reason}, and this table keeps what it made of them, since a rebuild could lose its history. To rebuild it all the same: steplake run --mode full-refresh --force --select ${this.context.entity.key}`,
    );
    return undefined;
  }

  /**
   * A step that stops short of a keyed input's end passes over each key whose row lies beyond. If a
   * restore then undoes that row, the key's earlier one comes back below the position that was reached.
   */
  private async missesRestoredRows(consumed: Progress, key: EntityKey): Promise<boolean> {
    const { inputs, table } = this.context;
    const input = await inputs.table(key);
    const { content, position } = input;
    const read = Object.values(consumed.positions ?? {}).find(
      (one) => one?.tableId === position?.tableId,
    );
    const kept = content?.restores?.rowsOf.find(
      ({ generation, seq }) => generation === read?.generation && read.seq <= seq,
    );
    if (!content?.layout.key || !kept) return false;

    const then = await snapshotAt(input, consumed.versions?.[key]);
    const seqs =
      then && [...then.files.values()].map((file) => rangeOf(file, content.columns, SEQ).max);
    if (seqs?.every(Number.isFinite)) return seqs.some((seq) => seq > kept.seq);
    // That version is of another log, or has no statistics. Only an unfinished load has read a part.
    const { draft, receipt } = table.state;
    return consumed === draft?.content.progress || receipt?.done === false;
  }

  /** Whether this run redid a range of the input, and is about to redo the same range here. */
  private redoesSameRange({ key, backfilledBy }: InputRemoval): boolean {
    const { entity, inputs, run } = this.context;
    return (
      backfilledBy === run.runId && entityOf(inputs.plan, key).timeColumn === entity.timeColumn
    );
  }

  private async removalsSince(consumed: Progress): Promise<InputRemoval[]> {
    const inputs = await this.upstreamTables();
    return removalsSince(consumed, inputs).filter(({ key }) => this.plan.reads.includes(key));
  }

  private async incrementalRemoval(consumed: Progress): Promise<InputRemoval | undefined> {
    return (await this.removalsSince(consumed)).find(({ key }) => key === this.plan.incremental);
  }

  private async holdsHistory(consumed: Progress): Promise<boolean> {
    const { entity, table } = this.context;
    if (!consumed.history && !accumulatesResults(entity)) return false;
    const { clock } = await this.present();
    return holdsHistory(table.content?.layout ?? entity.write, consumed, {
      clockMoved: clock !== consumed.clock,
    });
  }

  /** The input that gives the snapshot dates, as a snapshot is complete even when the query keeps none of its rows. */
  private async datedInput(): Promise<EntityKey | undefined> {
    const { entity, inputs } = this.context;
    const { incremental } = this.plan;
    if (!incremental || !isDated(entity.write)) return undefined;
    const { content } = await inputs.table(incremental);
    return findColumn(content?.columns ?? [], SNAPSHOT_DATE) ? incremental : undefined;
  }

  private upstreamTables(): Promise<InputTable[]> {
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
    const clock = clockValueOf(entity, asOf);
    return { ...positionsOf(await this.upstreamTables()), clock };
  }

  private async compute(): Promise<Batch> {
    const { workspace, entity, warn, code } = this.context;
    if (this.plan.kind === 'sql') return runQuery(workspace, this.plan);

    const rows = new TextRows(workspace, this.plan.reading, entity.schemaDrift, warn);
    const mapper = new RecordMapper(rows, 'A row from transform');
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
      for (const record of unpack(page).rows) mapper.add(record);
    }
    await mapper.finish();
    return rows.toBatch();
  }
}
