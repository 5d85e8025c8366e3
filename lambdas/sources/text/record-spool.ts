import { appendFile, rm } from 'node:fs/promises';
import { inspect } from 'node:util';
import { truncate } from '../../../pipeline/error-record.ts';
import { SOURCE_FILE } from '../../../pipeline/names.ts';
import type { DeclaredColumn } from '../../../pipeline/plan.ts';
import { looseName } from '../../../pipeline/schema/columns.ts';
import { identifier, literal } from '../../../pipeline/sql.ts';
import { FieldError, fieldText, isRecord, pathSegments, valueAt } from './field-text.ts';
import type { TextRows } from './text-rows.ts';

export const MAX_LINE_BYTES = 8 * 2 ** 20;
const FLUSH_AT_CHARACTERS = 4 * 2 ** 20;

/** Where a record came from. */
export interface Place {
  /** For messages: a file, or the function that yielded it. */
  readonly origin: string;
  readonly file?: string;
  readonly line?: number;
}

/** A column that reads from a top-level field, and the rest of its path below that field. */
interface Reader {
  readonly index: number;
  readonly below: readonly string[];
}

/** Carries objects, from JSON files or from code, into `TextRows` by way of the disk. */
export class RecordSpool {
  private readonly readers = new Map<string, Reader[]>();
  private readonly path: string;
  private pending = '';
  private spooled = false;
  // DuckDB allocates buffers of twice this size, so it is kept as small as the data allows.
  private largestLineBytes = 2 ** 20;

  constructor(private readonly rows: TextRows) {
    this.path = rows.workspace.newPath();
  }

  /** Whether any of a record's fields belongs to a declared column. */
  recognises(record: Record<string, unknown>): boolean {
    return Object.keys(record).some((field) => this.readersOf(field).length > 0);
  }

  async add(record: unknown, place: Place): Promise<void> {
    if (!isRecord(record)) return this.reject('not an object', shown(record), place);
    const fields = Object.keys(record).filter((field) => record[field] !== undefined);
    const unknown = fields.filter(
      (field) => !this.readers.has(field) && this.readersOf(field).length === 0,
    );
    if (unknown.length > 0) {
      // A record may leave out what it has no value for, so only extra fields are drift.
      await this.rows.settle(place.origin, { extra: unknown, missing: [] });
      for (const field of unknown) this.readers.set(field, this.readersOf(field));
    }

    const values: (string | null)[] = [];
    for (const field of fields) {
      for (const { index, below } of this.readersOf(field)) {
        const { name, type } = this.rows.columns[index] as DeclaredColumn;
        try {
          const text = fieldText(
            valueAt(record[field], below),
            type,
            this.rows.reading.decimalSeparator === ',',
          );
          if (values[index] !== undefined) throw new FieldError('two fields have this name');
          if (text && !text.isWellFormed()) throw new FieldError('not valid Unicode');
          values[index] = text;
        } catch (error) {
          if (!(error instanceof FieldError)) throw error;
          return this.reject(`${name}: ${error.message}`, shown(record), place);
        }
      }
    }
    const line = JSON.stringify({ values, file: place.file, line: place.line });
    if (line.length <= MAX_LINE_BYTES) return this.write(line);
    return this.reject(`larger than ${MAX_LINE_BYTES / 2 ** 20} MiB`, shown(record), place);
  }

  reject(problem: string, raw: string, { file, line }: Place): Promise<void> {
    return this.write(JSON.stringify({ problem, raw: raw.toWellFormed(), file, line }));
  }

  /** Moves all that has been added into the table. */
  async finish(): Promise<void> {
    if (!this.spooled && this.pending === '') return;
    await this.flush();
    const values = this.rows.columns.map(
      ({ name }, index) => `"values"[${index + 1}] as ${identifier(name)}`,
    );
    await this.rows.insert(`
      select file as ${SOURCE_FILE}, line as _line, raw as _raw, problem as __problem, ${values}
      from read_json(${literal(this.path)}, format = 'newline_delimited', hive_partitioning = false,
        maximum_object_size = ${this.largestLineBytes},
        columns = { "values": 'varchar[]', file: 'varchar', line: 'bigint', raw: 'varchar', problem: 'varchar' })`);
    await rm(this.path);
    this.spooled = false;
  }

  private readersOf(field: string): Reader[] {
    const known = this.readers.get(field);
    if (known) return known;
    const wanted = looseName(field);
    const readers = this.rows.columns.flatMap(({ name, path }, index) => {
      if (looseName(path ?? name) === wanted) return [{ index, below: [] }];
      const [top = '', ...below] = pathSegments(path ?? '');
      return path && looseName(top) === wanted ? [{ index, below }] : [];
    });
    if (readers.length > 0) this.readers.set(field, readers);
    return readers;
  }

  private async write(line: string): Promise<void> {
    this.largestLineBytes = Math.max(this.largestLineBytes, line.length * 3);
    this.pending += `${line}\n`;
    if (this.pending.length >= FLUSH_AT_CHARACTERS) await this.flush();
  }

  private async flush(): Promise<void> {
    await appendFile(this.path, this.pending);
    this.pending = '';
    this.spooled = true;
  }
}

function shown(record: unknown): string {
  return truncate(
    inspect(record, { depth: 8, breakLength: Infinity, compact: true }),
    MAX_LINE_BYTES,
  );
}
