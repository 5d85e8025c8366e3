// Keeps a state file small, however long its lists of files and dates become.
//
// The items of all long lists are joined into one sequence. That is stored as a short chain of
// patches: a few immutable parts, each much smaller than the one before, which successive states
// share, and a last patch in the state file itself.
import { randomUUID } from 'node:crypto';
import { applyPatch, type Patch, patchBetween } from './list-patch.ts';
import { STATE_FOLDER } from './table-state.ts';

/** What a state file holds in place of its long lists. */
export interface StoredLists {
  /** Where each list belongs in the state, in the order of the sequence. */
  readonly places: readonly Place[];
  /** The keys of the parts, the oldest first. */
  readonly parts: readonly string[];
  readonly patch: Patch;
}

interface Place {
  readonly path: readonly string[];
  readonly length: number;
}

export interface ListPart {
  readonly key: string;
  readonly patch: Patch;
  readonly bytes: number;
}

// Shorter lists stay where they are, so that a state file can be read by eye.
const LONG_LIST_BYTES = 512;
const MAX_INLINE_BYTES = 4096;
// Opening a table reads each part. With three, a commit's average cost grows as the cube root of the lists' size.
const MAX_PARTS = 3;

export interface Packed<Value> {
  /** The value with its long lists emptied. */
  readonly value: Value;
  readonly lists?: StoredLists;
  /** At most the last one is new, and has yet to be written. */
  readonly parts: readonly ListPart[];
}

/** Takes the long lists out of a value, and reuses what it can of the previous state's parts. */
export function packLists<Value>(whole: Value, previous: readonly ListPart[]): Packed<Value> {
  const found: LongList[] = [];
  const value = withoutLongLists(whole, [], found) as Value;
  const bytes = sum(found);
  if (bytes <= MAX_INLINE_BYTES) return { value: whole, parts: [] };

  const items = found.flatMap((list) => list.items);
  const places = found.map((list) => ({ path: list.path, length: list.items.length }));
  // After a compaction the parts hold mostly entries that are gone, and are not worth reading.
  const reusable = sum(previous) > 2 * bytes ? [] : previous;
  const latest = patchBetween(itemsIn(reusable), items);
  const fits = bytesOf(latest) <= MAX_INLINE_BYTES;
  const parts = fits ? reusable : withNewPart(reusable, items, bytes);
  const patch = fits ? latest : [{ from: 0, count: items.length }];
  return { value, lists: { places, parts: parts.map(({ key }) => key), patch }, parts };
}

/** Fills the emptied lists of a value that has just been parsed. */
export function unpackLists(value: object, lists: StoredLists, parts: readonly ListPart[]): void {
  const items = applyPatch(itemsIn(parts), lists.patch);
  let next = 0;
  for (const { path, length } of lists.places) {
    const list = path.reduce<object>((parent, name) => Reflect.get(parent, name), value);
    for (const item of items.slice(next, next + length)) (list as unknown[]).push(item);
    next += length;
  }
}

/** Adds a part that completes the sequence. It absorbs the parts before it that are not far larger. */
function withNewPart(
  parts: readonly ListPart[],
  items: readonly unknown[],
  totalBytes: number,
): ListPart[] {
  const ratio = (totalBytes / MAX_INLINE_BYTES) ** (1 / MAX_PARTS);
  for (let kept = parts.slice(0, MAX_PARTS - 1); ; kept = kept.slice(0, -1)) {
    const patch = patchBetween(itemsIn(kept), items);
    const bytes = bytesOf(patch);
    if (bytes * ratio < (kept.at(-1)?.bytes ?? Infinity))
      return [...kept, { key: `${STATE_FOLDER}lists/${randomUUID()}.json`, patch, bytes }];
  }
}

function itemsIn(parts: readonly ListPart[]): unknown[] {
  return parts.reduce<unknown[]>((items, { patch }) => applyPatch(items, patch), []);
}

interface LongList {
  readonly path: readonly string[];
  readonly items: readonly unknown[];
  readonly bytes: number;
}

/** It looks at every field, so a list that is added to the state later needs no code here. */
function withoutLongLists(value: unknown, path: readonly string[], found: LongList[]): unknown {
  if (Array.isArray(value)) {
    const bytes = bytesOf(value);
    if (bytes < LONG_LIST_BYTES) return value;
    found.push({ path, items: value, bytes });
    return [];
  }
  if (!value || Object.getPrototypeOf(value) !== Object.prototype) return value;
  const fields = Object.entries(value).map(([name, field]) => [
    name,
    withoutLongLists(field, [...path, name], found),
  ]);
  return Object.fromEntries(fields);
}

function bytesOf(value: unknown): number {
  return JSON.stringify(value).length;
}

function sum(sized: readonly { readonly bytes: number }[]): number {
  return sized.reduce((total, { bytes }) => total + bytes, 0);
}
