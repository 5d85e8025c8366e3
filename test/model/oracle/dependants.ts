// What a run may do to a table that is made from another. Each query passes its input's rows through,
// but for those that it omits.
import { type Entity, isKeyed } from '../slices.ts';
import type { Row } from '../world.ts';
import { redoRange } from './backfill.ts';
import { nextArrival } from './inputs.ts';
import { stored } from './losses.ts';
import { type Consumed, isInRange, lineOf, same, withFate } from './rows.ts';
import { proceed, publishAnew } from './sources.ts';
import { deletionObjection, take } from './steps.ts';
import {
  type Change,
  type Context,
  NOTHING,
  type Objection,
  type Outcome,
  type Table,
  unlessRefused,
} from './table.ts';
import { shownRows } from './write-modes.ts';

export function loadDependant(context: Context, table: Table, upstream: Table): Outcome[] {
  const { world, entity } = context;
  const input = world.entity(entity.reads);
  const arrival = nextArrival(table);
  const selected = shownRows(input, upstream).filter(
    ({ values }) => values.status !== entity.omits,
  );
  // Each row of the input is an input of its own.
  const rows = selected.map(({ id, values }): Consumed => {
    const row = Object.fromEntries(entity.columns.map((column) => [column, values[column]]));
    const name = `${id} as ${lineOf(row, entity.columns)}`;
    return { id: accumulates(entity) ? `${name} in ${arrival}` : name, name, rows: [row], arrival };
  });
  const news = newsSince(table.read, upstream.changes);
  return loaderOf(entity, input)(context, table, rows, news).map((outcome) =>
    outcome.error ? outcome : { ...outcome, table: { ...outcome.table, read: upstream.changes } },
  );
}

function loaderOf(entity: Entity, input: Entity) {
  if (accumulates(entity)) return accumulate;
  if (entity.mode === 'overwrite') return recompute;
  if (!isKeyed(input)) return follow;
  return entity.unchecked ? recompute : followKeys;
}

/** Whether it reads its input whole each time, and keeps what it had. */
export function accumulates({ reads, incremental, mode }: Entity) {
  return Boolean(reads) && !incremental && mode !== 'overwrite';
}

/** Whether it has rows that its latest result does not account for. */
export function historyOf({ mode }: Entity, table: Table): 'surely' | 'perhaps' | undefined {
  const { loads = 0, latestArrival } = table.accumulated ?? {};
  if (withFate(table.entries, 'kept').some(({ arrival }) => arrival !== latestArrival))
    return 'surely';
  return mode === 'append' && loads > 1 ? 'perhaps' : undefined;
}

type News = Omit<Change, 'id'>;

/** The sum of what has happened to the input since it was read, counting what a restore has undone. */
export function newsSince(read: readonly Change[] | undefined, now: readonly Change[]): News {
  if (!read) return { visible: true };
  const undone = read.filter(({ id }) => !now.some((change) => change.id === id));
  const later = now.filter(({ id }) => !read.some((change) => change.id === id));
  const all = [...undone, ...later];
  const rewritten = undone.length > 0 || all.some((change) => change.rewritten);
  const surely =
    undone.some((one) => one.visible) || later.some((one) => one.corrected === 'surely');
  const perhaps = undone.length > 0 || later.some((change) => change.corrected);
  return {
    visible: all.some((change) => change.visible),
    rewritten,
    corrected: surely ? 'surely' : perhaps ? 'perhaps' : undefined,
  };
}

/** An overwrite, or an incremental copy of a keyed table: either always equals its query's result. */
function recompute(context: Context, table: Table, rows: Consumed[], news: News): Outcome[] {
  const { entity, refresh, range, settings } = context;
  const outcomes = rebuild(context, table, rows).map((outcome) => ({
    ...outcome,
    corrected: entity.mode === 'overwrite' ? news.corrected : undefined,
  }));
  if (news.visible || refresh || range || !same(table.builtWith[0], settings)) return outcomes;
  return [{ table }, ...(news.rewritten ? outcomes : [])];
}

/** An incremental reader of a table that has no key. */
function follow(context: Context, table: Table, rows: Consumed[], news: News): Outcome[] {
  const { entity, refresh, range, settings } = context;
  if (refresh) return rebuild(context, table, rows);
  const isIn = (inputs: readonly Consumed[]) => (row: Consumed) =>
    inputs.some(({ id }) => id === row.id);
  const fresh = rows.filter((row) => !isIn(table.inputs)(row));
  const removed = table.inputs.filter((row) => !isIn(rows)(row));
  const outcomes =
    news.rewritten || table.entries.length === 0 ? rebuild(context, table, rows) : [];

  if (range && entity.timed) {
    if (!removed.every(({ rows }) => isInRange(rows[0], settings, range))) return outcomes;
    const start = { ...table, inputs: table.inputs.filter(isIn(rows)) };
    const isNew = ({ input }) => fresh.some(({ id }) => id === input);
    const taken = redoRange(context, start, [...start.inputs, ...fresh], isNew);
    return [...proceed(table, taken, (next) => publishAnew(context, table, next)), ...outcomes];
  }
  return removed.length > 0 ? outcomes : [...add(context, table, fresh), ...outcomes];
}

/**
 * An incremental merge with its input's key and a rule. Each key whose row in the input has changed is
 * as a build from scratch would leave it. The others stay as the rule of their day judged them.
 */
function followKeys(context: Context, table: Table, rows: Consumed[], news: News): Outcome[] {
  const { refresh, range } = context;
  if (refresh) return rebuild(context, table, rows);
  const mayRebuild = news.visible || news.rewritten || table.entries.length === 0;
  const followed = unreadChoices(table.inputs, rows).flatMap((unread) => {
    const fresh = rows.filter((row) => !unread.some((input) => same(input.rows, row.rows)));
    const entries = table.entries.filter(({ input }) => unread.some(({ id }) => id === input));
    const start = { ...table, inputs: unread, entries };
    if (!range)
      return proceed(table, take(context, start, fresh), (next) => [
        { table: { ...table, ...next } },
      ]);
    const isNew = ({ input }) => fresh.some(({ id }) => id === input);
    const taken = redoRange(context, start, [...unread, ...fresh], isNew);
    return proceed(table, taken, (next) => publishAnew(context, table, next));
  });
  return [...followed, ...(mayRebuild ? rebuild(context, table, rows) : [])];
}

/** The consumed rows that are not read again. One that the input has had again, unchanged, may or may not be. */
function unreadChoices(consumed: readonly Consumed[], rows: readonly Consumed[]): Consumed[][] {
  let choices: Consumed[][] = [[]];
  for (const input of consumed) {
    const now = rows.find((row) => same(row.rows, input.rows));
    if (!now) continue;
    const unread = choices.map((choice) => [...choice, input]);
    choices = now.id === input.id ? unread : [...unread, ...choices];
  }
  return choices;
}

function accumulate(context: Context, table: Table, rows: Consumed[], news: News): Outcome[] {
  const history = historyOf(context.entity, table);
  const counted = (loads: number) => (outcome: Outcome) => ({
    ...outcome,
    table: { ...outcome.table, accumulated: { loads, latestArrival: nextArrival(table) } },
  });
  const rebuilt = () => rebuild(context, table, rows).map(counted(1));
  if (context.refresh) {
    const objection = history && {
      reason: history === 'surely' ? 'the table holds history' : 'an append has had two loads',
      cautious: history === 'perhaps',
    };
    const failed = rebuilt().filter(({ error }) => error);
    const objections = [objection, lostRowsObjection(context.entity, table, rows, news)];
    return [...failed, ...unlessRefused(context, table, objections, rebuilt)];
  }
  if (!news.visible && !news.rewritten) return [{ table }];

  const mustRebuild = news.corrected === 'surely' && !history;
  const mayRebuild = news.corrected && history !== 'surely';
  const added = add(context, table, rows).map(counted((table.accumulated?.loads ?? 0) + 1));
  return [
    ...(news.visible ? [] : [{ table }]),
    ...(mustRebuild ? [] : added),
    ...(mayRebuild ? rebuilt() : []),
  ];
}

/** The input may have lost rows since the last load, which an ordinary run would have kept. */
function lostRowsObjection(
  entity: Entity,
  table: Table,
  rows: Consumed[],
  news: News,
): Objection | undefined {
  const identify = (row: Row) => lineOf(row, entity.key ?? entity.columns);
  const given = rows.map((input) => identify(input.rows[0]));
  const lost = stored(table).filter(({ row }) => !given.includes(identify(row)));
  if (lost.length === 0) return undefined;
  return {
    reason: 'the input has lost rows since the last load',
    cautious: Boolean(news.corrected),
  };
}

function add(context: Context, table: Table, rows: Consumed[]): Outcome[] {
  return proceed(table, take(context, table, rows), (content) =>
    unlessRefused(
      context,
      table,
      [deletionObjection(context, table, content, { anew: false })],
      () => [{ table: { ...table, ...content } }],
    ),
  );
}

function rebuild(context: Context, table: Table, rows: Consumed[]): Outcome[] {
  const taken = take(context, NOTHING, rows);
  return proceed(table, taken, (content) => publishAnew(context, table, content));
}
