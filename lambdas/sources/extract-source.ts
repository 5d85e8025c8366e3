import { inspect, isDeepStrictEqual } from 'node:util';
import type { Cursor, ExtractEntity, ExtractingEntity } from '../../pipeline/definition.ts';
import { truncate } from '../../pipeline/error-record.ts';
import { PermanentError } from '../../pipeline/errors.ts';
import type { Reading } from '../../pipeline/plan.ts';
import { redact } from '../../pipeline/redaction.ts';
import { dropsMissingKeys, isKeyed, writeTraits } from '../../pipeline/traits.ts';
import { requireIterable, unpack } from './pages.ts';
import type { ReadRequest } from './source.ts';
import { declarationOf, type Source, type SourceContext, type SourceRead } from './source.ts';
import { RecordMapper } from './text/record-mapper.ts';
import { TextRows } from './text/text-rows.ts';

const MAX_CURSOR_LENGTH = 65_536;

type Extract = ExtractEntity['extract'];

/** Rows from the user's `extract` function. A step ends only at a cursor, where it can go on. */
export class ExtractSource implements Source {
  private askedForRange = false;

  constructor(
    private readonly context: SourceContext,
    private readonly reading: Reading,
    /** Stands in for the declared function, as when a test gives the rows. */
    private readonly replacement?: Extract,
  ) {}

  async hasNew(): Promise<boolean> {
    return true;
  }

  async next(request: ReadRequest): Promise<SourceRead> {
    const { consumed } = request;
    const { entity, workspace, warn } = this.context;
    const rows = new TextRows(workspace, this.reading, entity.schemaDrift, warn, request.columns);
    const mapper = new RecordMapper(rows, 'A row from extract');
    const start = consumed.cursor;
    let cursor = start;
    let [rowCount, pageCount, rowsAfterCursor] = [0, 0, 0];
    let done = true;
    let overlaps = false;

    for await (const page of await this.pages(request)) {
      const { rows: records, cursor: next, last, overlaps: readsAgain } = unpack(page);
      if (readsAgain) overlaps = true;
      for (const record of records) mapper.add(record);
      rowCount += records.length;
      pageCount++;
      rowsAfterCursor = next === undefined ? rowsAfterCursor + records.length : 0;
      if (next === undefined) continue;

      cursor = storable(next);
      const { maxRows, maxPages, maxBytes } = entity.step;
      const full =
        rowCount >= maxRows || pageCount >= maxPages || rows.spool.lines.bytes >= maxBytes;
      if (full && !last && cursor !== null && !isDeepStrictEqual(cursor, start)) {
        done = false;
        break;
      }
    }
    const hasCursor = cursor !== undefined && !this.replacement;
    if (hasCursor) this.requireCursorFits(rowsAfterCursor);
    mapper.end();
    // Under `ignore` a stream can prove unfit, and the step would then pull a second time.
    const spooled =
      request.mayStream && entity.schemaDrift !== 'ignore' && (await rows.takeSpool());
    await rows.flush();

    return {
      batch: rows.toBatch(),
      stream: spooled ? { batch: rows.toBatch(spooled), finish: async () => true } : undefined,
      progress: { ...consumed, cursor },
      done,
      idle: rowCount === 0 && isDeepStrictEqual(cursor, start) && !dropsMissingKeys(entity.write),
      origin:
        start === undefined ? 'extract' : `extract after ${truncate(JSON.stringify(start), 200)}`,
      ties: 'arriving',
      whole: !hasCursor,
      // A replay of an earlier pull's held row would bring back a key that has since gone.
      restates: dropsMissingKeys(entity.write) && !writeTraits(entity.write).keepsVersions,
      // A pull with no cursor reads every row again.
      overlaps: (overlaps || !hasCursor) && isKeyed(entity.write),
      rangeOnly: this.askedForRange,
      presentOnly: !hasCursor && !this.askedForRange,
    };
  }

  private async pages({
    consumed: { cursor },
    upTo,
    catchUp,
  }: ReadRequest): Promise<ReturnType<Extract>> {
    const { run, code } = this.context;
    if (catchUp && cursor === undefined) return [];
    const bound = (iso: string | undefined): Date | undefined => {
      this.askedForRange = upTo !== undefined;
      return upTo && iso ? new Date(iso) : undefined;
    };
    const owner = this.replacement
      ? { extract: this.replacement }
      : await declarationOf<ExtractEntity>(this.context);
    const context = {
      ...code,
      cursor: cursor ?? undefined,
      entity: this.extractingEntity(),
      get from() {
        return bound(run.from);
      },
      get to() {
        return bound(run.to);
      },
    };
    return requireIterable(await owner.extract(context), 'extract');
  }

  private extractingEntity(): ExtractingEntity {
    const { schemaDrift, timeColumn, write, step } = this.context.entity;
    return {
      columns: this.reading.columns,
      schemaDrift,
      timeColumn,
      timeZone: this.reading.timeZone,
      writeMode: write.mode,
      key: isKeyed(write) ? write.key : undefined,
      dropsMissingKeys: dropsMissingKeys(write),
      stepRows: step.maxRows,
    };
  }

  private requireCursorFits(rowsAfterCursor: number): void {
    if (dropsMissingKeys(this.context.entity.write)) {
      throw new PermanentError(
        'whenMissing needs the whole input each time, but extract yields cursors.',
        {
          suggestion: 'Yield plain arrays, or use deleteWhen.',
        },
      );
    }
    if (rowsAfterCursor > 0 && writeTraits(this.context.entity.write).keepsRepeats) {
      throw new PermanentError(
        `extract yielded ${rowsAfterCursor} rows after its last cursor, so the next run would append them again.`,
        {
          suggestion:
            'Yield the last page too as { rows, cursor }, with a cursor that lies past it.',
        },
      );
    }
  }
}

/** A cursor must come back from the state file exactly as it went in. */
function storable(cursor: Cursor): Cursor {
  const json = JSON.stringify(cursor, (_key, value: unknown) =>
    typeof value === 'bigint' ? String(value) : value,
  );
  if (redact(json) !== json) {
    throw new PermanentError(
      `extract yielded the cursor ${truncate(json, 200)}, which would store a secret.`,
      {
        suggestion: 'Yield only the position, and add the secret when you make the request.',
      },
    );
  }
  const stored = JSON.parse(json) as Cursor;
  const survives = typeof cursor === 'object' ? !(cursor instanceof Date) : stored === cursor;
  if (survives && json.length <= MAX_CURSOR_LENGTH) return stored;
  throw new PermanentError(`extract yielded the cursor ${truncate(inspect(cursor), 200)}.`, {
    suggestion: `Make it plain JSON, such as a string, of at most ${MAX_CURSOR_LENGTH} characters.`,
  });
}
