// Turns an API's pages into pages with cursors, so that each record is loaded once.

import { isLosslessNumber, isNumber, LosslessNumber, stringify } from 'lossless-json';
import type { Cursor, Page } from '../../pipeline/definition.ts';
import { truncate } from '../../pipeline/error-record.ts';
import { PermanentError } from '../../pipeline/errors.ts';
import { fingerprint } from '../../pipeline/fingerprint.ts';
import { field } from '../../pipeline/schema/values.ts';
import { count } from '../../pipeline/text.ts';
import { writeTraits } from '../../pipeline/traits.ts';
import { isObject, textAt, valueAt } from './json.ts';
import type { Incremental, PullContext } from './options.ts';
import type { ParamValue } from './page-request.ts';
import { compare, earlier, isInFuture, type Position, positionOf } from './positions.ts';

// Together these keep a cursor within its 64 KiB.
const HASH_LENGTH = 12;
const MAX_TIES = 5000;

/** The stored cursor. */
export interface Mark {
  readonly field: string;
  /** The greatest value that has been loaded. */
  readonly value: string;
  readonly isNumber?: true;
  /** The joined hashes of the records with that value, which an API may give again. */
  readonly ties?: string;
}

interface Placed {
  readonly record: object;
  readonly position: Position;
}

export function markOf(cursor: Cursor | undefined, options: Incremental): Mark | undefined {
  if (cursor === undefined) return undefined;
  if (field(cursor, 'field') === options.field) return cursor as Mark;
  // A hand-written extractor that restApi replaces may have left a bare value.
  if (typeof cursor !== 'object' && positionOf(String(cursor)))
    return { field: options.field, value: String(cursor) };
  throw new PermanentError(
    `The stored cursor ${truncate(JSON.stringify(cursor), 100)} is not a value of ${options.field}.`,
    {
      suggestion: 'Put incremental.field back, or load the entity again with --mode full-refresh.',
    },
  );
}

export function requireIncrementalFits({ lookback }: Incremental, { entity }: PullContext): void {
  if (entity?.dropsMissingKeys) {
    throw new PermanentError(
      'whenMissing needs every record each time, but restApi is incremental.',
      {
        suggestion: 'Drop one of the two.',
      },
    );
  }
  if (lookback && entity && writeTraits({ mode: entity.writeMode }).keepsRepeats) {
    throw new PermanentError('An append would load the records in incremental.lookback twice.', {
      suggestion: 'Use a merge, or drop lookback.',
    });
  }
}

/** Only an append is harmed by a record that comes again, so the others need no memory of ties. */
function takesRepeats({ entity }: PullContext): boolean {
  return entity !== undefined && !writeTraits({ mode: entity.writeMode }).keepsRepeats;
}

export function incrementalValue(
  mark: Mark,
  options: Incremental,
  context: PullContext,
): ParamValue {
  const value = takesRepeats(context) ? earlier(mark.value, options.lookback) : mark.value;
  if (options.format) return options.format(value);
  return mark.isNumber && isNumber(value) ? new LosslessNumber(value) : value;
}

export async function* withCursors(
  pages: AsyncIterable<readonly unknown[]>,
  start: Mark | undefined,
  options: Incremental,
  context: PullContext,
): AsyncGenerator<Page> {
  const { log } = context;
  const overlaps = takesRepeats(context);
  const progress = new Progress(start, options, overlaps);
  let held: Placed[] = [];
  for await (const records of pages) {
    const placed = [...held, ...records.map((record) => place(record, options))];
    if (!options.ordered) {
      yield progress.take(placed);
      continue;
    }
    // The next page may have more of the last value, and a cursor between them could skip those.
    const cut = startOfLastValue(placed, options);
    held = placed.slice(cut);
    const rows = progress.take(placed.slice(0, cut));
    yield cut > 0 && progress.hasAdvanced ? { rows, cursor: progress.mark(), overlaps } : rows;
  }
  const rows = progress.take(held);
  if (progress.older > 0)
    log.warn(
      `Left out ${count(progress.older, 'record')} whose ${options.field} is before ${start?.value}, as an earlier run has read that far. Check that the API knows the parameter ${options.param}.`,
    );
  const cursor = progress.mark();
  if (cursor && progress.endsInFuture)
    log.warn(
      `A record has the ${options.field} ${cursor.value}, which is in the future. Later runs will miss the records before it. A merge is safe from this.`,
    );
  yield { rows, cursor, last: true, overlaps };
}

/** The greatest value so far, and which records are new. */
class Progress {
  /** How many records lay before the start. */
  older = 0;
  private readonly from: Position | undefined;
  private readonly loaded: ReadonlySet<string>;
  private top: Placed[] = [];

  constructor(
    private readonly start: Mark | undefined,
    private readonly options: Incremental,
    private readonly takesAll: boolean,
  ) {
    this.from = start && positionOf(start.value);
    this.loaded = new Set(start?.ties?.match(new RegExp(`.{${HASH_LENGTH}}`, 'g')));
  }

  get hasAdvanced(): boolean {
    return this.top[0] !== undefined && this.sinceStart(this.top[0]) > 0;
  }

  get endsInFuture(): boolean {
    return this.top[0] !== undefined && isInFuture(this.top[0].position);
  }

  take(placed: readonly Placed[]): object[] {
    const rows: object[] = [];
    for (const one of placed) {
      this.note(one);
      if (this.takesAll || this.isNew(one)) rows.push(one.record);
    }
    return rows;
  }

  mark(): Mark | undefined {
    const { top, options } = this;
    const [greatest] = top;
    if (!greatest || this.sinceStart(greatest) < 0) return this.start;
    const value = greatest.position.text;
    if (!this.takesAll && top.length > MAX_TIES) {
      throw new PermanentError(
        `More than ${count(MAX_TIES, 'record')} have the ${options.field} ${value}, which is too many to recognise in the next pull.`,
        { suggestion: 'Use a finer field, or a merge.' },
      );
    }
    return {
      field: options.field,
      value,
      ...(isLosslessNumber(valueAt(greatest.record, options.field)) && { isNumber: true }),
      ...(!this.takesAll && { ties: top.map(hashOf).sort().join('') }),
    };
  }

  private note(one: Placed): void {
    const order = this.top[0] ? compare(one.position, this.top[0].position) : 1;
    // One wrong date must not hide every change before it.
    if (order < 0 || (this.takesAll && isInFuture(one.position))) return;
    if (order > 0) this.top = [one];
    else if (this.top.length <= MAX_TIES) this.top.push(one);
  }

  private isNew(one: Placed): boolean {
    const order = this.sinceStart(one);
    if (order < 0) this.older++;
    return order > 0 || (order === 0 && !this.loaded.has(hashOf(one)));
  }

  private sinceStart({ position }: Placed): number {
    return this.from ? compare(position, this.from) : 1;
  }
}

/** Some APIs give a record's fields in another order each time. */
function hashOf({ record }: Placed): string {
  const sorted = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(sorted);
    if (!isObject(value)) return value;
    return Object.keys(value)
      .sort()
      .map((name) => [name, sorted(value[name])]);
  };
  return fingerprint(sorted(record), HASH_LENGTH);
}

function place(record: unknown, options: Incremental): Placed {
  const position = positionOf(textAt(record, options.field) ?? '');
  if (position) return { record: record as object, position };
  throw new PermanentError(
    `A record has no number or ISO time at ${options.field}, so it cannot be placed before or after the cursor: ${truncate(stringify(record) ?? '', 200)}.`,
    { suggestion: 'Set incremental.field to one that every record has.' },
  );
}

function startOfLastValue(placed: readonly Placed[], options: Incremental): number {
  let start = 0;
  for (const [index, { position }] of placed.entries()) {
    const before = placed[index - 1]?.position ?? position;
    const order = compare(position, before);
    if (order > 0) start = index;
    if (order >= 0) continue;
    throw new PermanentError(
      `incremental.ordered is set, but the ${options.field} ${position.text} came after ${before.text}.`,
      { suggestion: `Have the API sort by ${options.field}, oldest first, or drop ordered.` },
    );
  }
  return start;
}
