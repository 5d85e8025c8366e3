// The feeds' table in one shape: `source`, `at_ms` in milliseconds, and `value`.

import { SchemaMismatchError } from '../../../pipeline/errors.ts';
import { BACKFILL, SEQ, SOURCE_FILE, tableName } from '../../../pipeline/names.ts';
import type { FeedSourcePlan, FeedsPlan } from '../../../pipeline/plan.ts';
import { identifier, literal } from '../../../pipeline/sql.ts';
import { didYouMean } from '../../../pipeline/text.ts';
import type { Column } from '../../lake/delta-actions.ts';
import type { Table } from '../../lake/table.ts';
import { Relation } from '../../sql/relation.ts';
import { findColumn, toSqlType } from '../../sql/types.ts';
import type { Workspace } from '../../sql/workspace.ts';

const FITTING = {
  source: { types: /^(string|byte|short|integer|long)$/, kind: 'text or a whole number' },
  time: { types: /^(timestamp|date)$/, kind: 'a timestamp' },
  value: { types: /^(byte|short|integer|long|float|double|decimal.*)$/, kind: 'a number' },
};

export function requireFeedColumns(
  { from, columns: wanted }: FeedsPlan,
  columns: readonly Column[],
): void {
  for (const role of ['source', 'time', 'value'] as const) {
    const column = findColumn(columns, wanted[role]);
    if (!column) {
      const similar = didYouMean(
        wanted[role],
        columns.map(({ name }) => name),
      );
      throw new SchemaMismatchError(`${tableName(from)} has no column ${wanted[role]}.`, {
        suggestion: `Name the right one in feeds.columns.${role}. ${similar}`,
      });
    }
    if (!FITTING[role].types.test(String(column.type)))
      throw new SchemaMismatchError(
        `The column ${column.name} of ${tableName(from)} is ${toSqlType(column.type)}.`,
        { suggestion: `A feed's ${role} must be ${FITTING[role].kind}.` },
      );
  }
}

/** The three values of a row of the table, as SQL. */
export function readingOf({ columns }: FeedsPlan): Record<'source' | 'at' | 'value', string> {
  return {
    source: `${identifier(columns.source)}::varchar`,
    at: `epoch_ms(${identifier(columns.time)}::timestamptz)`,
    value: `${identifier(columns.value)}::double`,
  };
}

/** The declared sources as a relation, with `source`, `type`, `every` in milliseconds, and more. */
export function sourcesRelation(
  feeds: FeedsPlan,
  more: Record<string, (source: FeedSourcePlan) => string | number> = {},
): string {
  const rows = feeds.sources.map((source) => {
    const added = Object.values(more).map((cell) => cell(source));
    return `(${[literal(source.id), literal(source.type), `${source.everySeconds * 1000}::double`, ...added]})`;
  });
  return `(from (values ${rows}) as declared(${['source', 'type', 'every', ...Object.keys(more)]}))`;
}

export function windowOf({ windowSeconds }: FeedsPlan): string {
  return `(floor(at_ms / ${windowSeconds * 1000})::bigint * ${windowSeconds * 1000})`;
}

/** A time as a number that SQL can compare with `at_ms`. Absent, it is null. */
export function instant(iso: string | undefined): string {
  return `${iso ? Date.parse(iso) : 'null'}::bigint`;
}

/**
 * Gives a table of the declared sources' rows in a span, which may be open at its start. Each has
 * its `seq`, the `file` that delivered it, and whether it is `live`. A row with no number is no reading.
 */
export async function loadRows(
  workspace: Workspace,
  feeds: FeedsPlan,
  table: Table,
  span: { from: number; to: number },
): Promise<string> {
  const readings = Relation.of(workspace, table);
  if (!readings)
    return workspace.table(
      'rows',
      `select '' as source, 0::bigint as at_ms, 0::double as value, 0::bigint as seq, '' as file, true as live limit 0`,
    );
  requireFeedColumns(feeds, readings.columns);
  const where = [{ column: feeds.columns.time, min: span.from, max: span.to }];
  const optional = (name: string): string =>
    findColumn(readings.columns, name) ? name : 'null::varchar';
  const { source, at, value } = readingOf(feeds);
  return workspace.table(
    'rows',
    `
    from (
      select ${source} as source, ${at} as at_ms, ${value} as value, ${SEQ} as seq,
        ${optional(SOURCE_FILE)} as file, ${optional(BACKFILL)} is null as live
      from ${await readings.scan({ where })})
    semi join ${sourcesRelation(feeds)} using (source)
    where isfinite(value) and at_ms between ${Math.max(span.from, Number.MIN_SAFE_INTEGER)} and ${span.to}`,
  );
}

/** The conflict rule: of one source's values for one time, that stored first stands, and of two stored together the lower. */
export const STANDING_VALUE = 'arg_min(value, (seq, value))';

/** One value per source and time. */
export function pointsOf(rows: string, where: string = 'true'): string {
  return `(select source, at_ms, ${STANDING_VALUE} as value from ${rows} where ${where} group by all)`;
}
