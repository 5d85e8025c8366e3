import { truncate } from '../../../../pipeline/error-record.ts';
import { PermanentError } from '../../../../pipeline/errors.ts';
import type { FeedSource, RangeContext } from '../../../../pipeline/feed-definition.ts';
import type { Backfill } from '../../../../pipeline/health.ts';
import { BACKFILL_ORIGIN } from '../../../../pipeline/names.ts';
import { type EntityPlan, entityOf, type Reading } from '../../../../pipeline/plan.ts';
import { identifier, literal } from '../../../../pipeline/sql.ts';
import { requireIterable, unpack } from '../../../sources/pages.ts';
import { RecordMapper } from '../../../sources/text/record-mapper.ts';
import { TextRows } from '../../../sources/text/text-rows.ts';
import type { FeedsContext } from '../feeds-context.ts';

/** Gives the path of a Parquet file that holds the rows as text. */
export async function fetchRows(
  { definition, plan, feeds, workspace, code, warn }: FeedsContext,
  { id, source, from, to }: Backfill,
): Promise<string> {
  const entity = entityOf(plan, feeds.from);
  const rows = new TextRows(
    workspace,
    readingOfEntity(entity),
    entity.schemaDrift === 'fail' ? 'fail' : 'ignore',
    warn,
  );
  const origin = `A row from the fetchRange of ${source}`;
  const mapper = new RecordMapper(rows, origin, BACKFILL_ORIGIN + id);

  const declared = (await definition()).feeds?.sources[source] as FeedSource;
  for await (const page of rangePages(declared, {
    ...code,
    sourceId: source,
    from: new Date(from),
    to: new Date(to),
  }))
    for (const row of page) mapper.add(row);
  await mapper.finish();

  const column = identifier(feeds.columns.source);
  const [stranger] = await workspace.db.rows<{ id: string }>(
    `select ${column} as id from ${rows.table} where trim(${column}) <> ${literal(source)} limit 1`,
  );
  if (stranger)
    throw new PermanentError(
      `The fetchRange of ${source} gave a row of ${truncate(stranger.id, 100)}.`,
      { suggestion: 'Have it give only the rows of its sourceId.' },
    );
  const path = workspace.newPath();
  await workspace.db.run(
    `copy (select * replace (${literal(source)} as ${column}) from ${rows.table}) to ${literal(path)} (format parquet)`,
  );
  return path;
}

/** The compiler lets only a bronze entity take backfills, and each of those reads text. */
export function readingOfEntity({ source }: EntityPlan): Reading {
  return (source as { reading: Reading }).reading;
}

export async function* rangePages(
  source: FeedSource,
  context: RangeContext,
): AsyncIterable<readonly object[]> {
  const given = await source.fetchRange?.(context);
  if (Array.isArray(given)) yield given;
  else
    for await (const page of requireIterable(given as AsyncIterable<object[]>, 'fetchRange'))
      yield unpack(page).rows;
}
