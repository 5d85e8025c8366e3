// Tells an erased subject's rows from the others, by the hashes of their ids alone.

import { PermanentError } from '../../pipeline/errors.ts';
import { type EntityKey, tableName } from '../../pipeline/names.ts';
import { identifier, literal } from '../../pipeline/sql.ts';
import type { Column } from '../lake/delta-actions.ts';
import type { ErasureRequest } from '../lake/erasure-requests.ts';
import { HASH_LENGTH, hashId, hashPrefix, type IdForm } from '../lake/subject-ids.ts';
import { LineFile } from '../sql/line-file.ts';
import { registerTextTest } from '../sql/text-function.ts';
import { toSqlType } from '../sql/types.ts';
import type { Workspace } from '../sql/workspace.ts';

/**
 * Stands in `_raw` for a record that could not be split, and has an erased id in some field. That
 * field may be another subject's quantity, so the row is still held and counted, and only its text goes.
 */
export const ERASED_RECORD = '[erased]';

/** How a column's ids are compared. It refuses a column that cannot hold ids. */
export function formOf(table: EntityKey, { name, type, sqlType }: Column): IdForm {
  if (sqlType === 'uuid') return 'uuid';
  if (type === 'string' && !sqlType) return 'text';
  if (typeof type === 'string' && /^(byte|short|integer|long|decimal.*)$/.test(type))
    return 'number';
  throw new PermanentError(
    `subjects names ${tableName(table)}.${name}, which is ${sqlType ?? toSqlType(type)}.`,
    {
      suggestion: 'An id must be text, a UUID, a whole number or a decimal. Cast it in the query.',
    },
  );
}

/** The ids of one subject's requests, as SQL conditions on one column of one table. */
export class ErasedIds {
  readonly form: IdForm;
  private readonly hashes: ReadonlySet<string>;
  private readonly key: string;
  private readonly names: Record<'hashes' | 'hash' | 'inText' | 'inRecord', string>;

  constructor(
    workspace: Workspace,
    table: EntityKey,
    readonly column: Column,
    requests: readonly ErasureRequest[],
    separator?: string,
  ) {
    this.form = formOf(table, column);
    this.hashes = new Set(requests.flatMap(({ hashes }) => hashes));
    this.key = requests[0]?.key ?? '';
    this.names = {
      hashes: workspace.newName('erased'),
      hash: workspace.newName('id_hash'),
      inText: registerTextTest(workspace, 'is_erased', (text) => this.has(text)),
      inRecord: registerTextTest(workspace, 'is_erased', (record) =>
        fieldsOf(record, separator).some((field) => this.has(field)),
      ),
    };
    const file = new LineFile(workspace.newPath());
    for (const hash of this.hashes) file.add(JSON.stringify({ hash }));
    // A macro keeps the key out of the queries, which DuckDB's errors quote.
    workspace.db.defer(`
      create table ${this.names.hashes} as from ${file.asJson({ hash: 'varchar' })};
      create macro ${this.names.hash}(id) as
        sha256(${literal(hashPrefix(this.key, this.form))} || id)[:${HASH_LENGTH}]`);
  }

  /** True of a typed value that is an erased id. */
  matchesValue(value: string): string {
    const text = `${value}::varchar`;
    const hasFraction = /^decimal\(\d+, ?[1-9]/.test(String(this.column.type));
    const spelled = hasFraction
      ? `regexp_replace(rtrim(rtrim(${text}, '0'), '.'), '^(-?)(\\.|$)', '\\10\\2')`
      : text;
    return `coalesce(${this.names.hash}(${spelled}) in (from ${this.names.hashes}), false)`;
  }

  /** True of an id as it came, whether or not it can be typed. */
  matchesText(text: string): string {
    return `coalesce(${this.names.inText}(${text}), false)`;
  }

  /** True of a record that could not be split into columns, if any of its fields is an erased id. */
  matchesRecord(record: string): string {
    return `coalesce(${this.names.inRecord}(${record}), false)`;
  }

  /** True of an erased subject's row in a `Batch`. Only rows without a typed id reach JavaScript. */
  matchesArriving(): string {
    const id = identifier(this.column.name);
    return `(case when ${id} is not null then ${this.matchesValue(id)}
      else ${this.matchesText(`__raw.${id}`)} end)`;
  }

  private has(id: string): boolean {
    return [this.form, 'text' as const].some((form) =>
      this.hashes.has(hashId(this.key, id, form) ?? ''),
    );
  }
}

/** All that may be a field of a broken line of CSV or JSON. */
function fieldsOf(record: string, separator: string | undefined): string[] {
  const separated = [record.split(/[,;|\t\r\n]/), separator ? record.split(separator) : []].flat();
  const inJson = [...record.matchAll(/"([^"]*)"(?:\s*:\s*(-?[\d.]+))?/g)].flatMap((match) =>
    match.slice(1).filter(Boolean),
  );
  const bare = separated.map((field) => field.trim().replace(/^["']|["']$/g, ''));
  return [...new Set([...separated, ...bare, ...inJson])];
}
