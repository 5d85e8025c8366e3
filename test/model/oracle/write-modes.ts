// What a table shows, as a function of the rows that it has taken. Nothing here is incremental.
import { type Entity, isKeyed, tableColumns } from '../slices.ts';
import type { Row } from '../world.ts';
import { type Entry, groupsOf, lineOf, same, withFate } from './rows.ts';
import type { Content } from './table.ts';

export interface Shown {
  /** The entry that gives the row. */
  readonly id: string;
  readonly values: Row;
}

export const keyOf = (entity: Entity, { row }: Entry) => lineOf(row, entity.key);

const orderColumn = ({ source, orderBy }: Entity) =>
  source === 'snapshots' ? '_snapshot_date' : orderBy;

export const isUnorderedMerge = (entity: Entity) => entity.mode === 'merge' && !orderColumn(entity);

/** Rows of one slot compete, and one survives. Where each date or time counts, it has its own slot. */
function slotOf(entity: Entity, entry: Entry) {
  const keepsEachTime = entity.mode === 'scd2' || entity.source === 'snapshots';
  return `${keyOf(entity, entry)} ${keepsEachTime ? entry.values[orderColumn(entity)] : ''}`;
}

function byOrder(entity: Entity) {
  const column = orderColumn(entity);
  return (a: Entry, b: Entry) => {
    const [first, second] = [a.values[column], b.values[column]];
    return first === second ? a.arrival - b.arrival : first < second ? -1 : 1;
  };
}

/** Marks each kept row that a later one has superseded. */
export function supersede(entity: Entity, entries: readonly Entry[]): Entry[] {
  if (!isKeyed(entity)) return [...entries];
  const slots = groupsOf(withFate(entries, 'kept'), (entry) => slotOf(entity, entry));
  const losers = slots.flatMap((rivals) => rivals.sort(byOrder(entity)).slice(0, -1));
  return entries.map((entry) =>
    losers.includes(entry) ? { ...entry, fate: 'superseded' } : entry,
  );
}

/** Whether different rows tie: `surely` for a slot's latest, `perhaps` below a row that beats both. */
export function ambiguity(entity: Entity, entries: readonly Entry[]) {
  if (!isKeyed(entity)) return undefined;
  const order = byOrder(entity);
  const ties = groupsOf(withFate(entries, 'kept'), (entry) => slotOf(entity, entry)).flatMap(
    (rivals) =>
      rivals
        .filter((a) => rivals.some((b) => order(a, b) === 0 && !same(a.values, b.values)))
        .map((tied) => rivals.every((rival) => order(rival, tied) <= 0)),
  );
  if (ties.length === 0) return undefined;
  return ties.includes(true) ? 'surely' : 'perhaps';
}

export function shownRows(entity: Entity, content: Content): Shown[] {
  const kept = withFate(content.entries, 'kept');
  if (!isKeyed(entity)) return kept;
  return groupsOf(kept, (entry) => keyOf(entity, entry)).flatMap((rows) => {
    const timeline = timelineOf(entity, content, rows.sort(byOrder(entity)));
    if (entity.mode === 'scd2') return versionsOf(entity, timeline);
    const { entry } = timeline.at(-1);
    return entry ? [entry] : [];
  });
}

export function shownLines(entity: Entity, content: Content) {
  return shownRows(entity, content)
    .map(({ values }) => lineOf(values, tableColumns(entity)))
    .sort();
}

/** The rows that count as the table's present. */
export function liveRows(entity: Entity, content: Content) {
  return shownRows(entity, content).filter(({ values }) => values.is_current !== false);
}

/** What one key was at each time: an entry, or none while it was deleted or missing. */
function timelineOf(entity: Entity, { inputs, entries }: Content, rows: readonly Entry[]) {
  const column = orderColumn(entity);
  const timeOf = (entry: Entry) => (column ? entry.values[column] : entry.arrival);
  const observed = rows.map((entry) => ({
    time: timeOf(entry),
    entry: entity.deleteWhen && entry.values.status === 'gone' ? undefined : entry,
  }));
  if (!entity.whenMissing) return observed;

  // A complete input that has the key in any row, even a quarantined one, does not miss it.
  const key = keyOf(entity, rows[0]);
  const mentioned = entries.filter((entry) => keyOf(entity, entry) === key).map(timeOf);
  const missing = inputs
    .map(({ date, arrival }) => (date ? `${date} 00:00:00` : arrival))
    .filter((time) => !mentioned.includes(time))
    .map((time) => ({ time, entry: undefined }));
  return [...observed, ...missing].sort((a, b) => (a.time < b.time ? -1 : 1));
}

function versionsOf(entity: Entity, timeline): Shown[] {
  const tracked = entity.columns.filter((column) => column !== entity.orderBy);
  const stateAt = (index: number) => {
    const entry = timeline[index]?.entry;
    return entry && lineOf(entry.values, tracked);
  };
  const turns = timeline.filter((_, index) => stateAt(index) !== stateAt(index - 1));
  return turns.flatMap(({ time, entry }, index) => {
    if (!entry) return [];
    const end = turns[index + 1]?.time ?? null;
    const span = { valid_from: time, valid_to: end, is_current: end === null };
    return [{ id: entry.id, values: { ...entry.values, ...span } }];
  });
}
