import { inspect } from 'node:util';
import { truncate } from '../../../pipeline/error-record.ts';
import { SOURCE_FILE } from '../../../pipeline/names.ts';
import type { DeclaredColumn } from '../../../pipeline/plan.ts';
import { looseName } from '../../../pipeline/schema/columns.ts';
import { identifier } from '../../../pipeline/sql.ts';
import { LineFile } from '../../sql/line-file.ts';
import { FieldError, fieldText, isRecord, pathSegments, valueAt } from './field-text.ts';
import type { TextRows } from './text-rows.ts';

export const MAX_LINE_BYTES = 8 * 2 ** 20;

const LINE_TYPES = {
  values: 'varchar[]',
  file: 'varchar',
  line: 'bigint',
  raw: 'varchar',
  problem: 'varchar',
};

/** Where a record came from. */
export interface Place {
  /** For messages: a file, or the function that yielded it. */
  readonly origin: string;
  readonly file?: string;
  readonly line?: number;
}

/** A column that reads from a top-level field, and the rest of its path below that field. */
interface Mapping {
  readonly index: number;
  readonly below: readonly string[];
}

/** Maps objects, from JSON files or from code, to text rows. They reach `TextRows` at `finish`. */
export class RecordMapper {
  private readonly mappings = new Map<string, Mapping[]>();
  private readonly lines: LineFile;

  constructor(private readonly rows: TextRows) {
    this.lines = new LineFile(rows.workspace.newPath());
  }

  /** Whether any of a record's fields belongs to a declared column. */
  recognises(record: Record<string, unknown>): boolean {
    return Object.keys(record).some((field) => this.mappingsOf(field).length > 0);
  }

  async add(record: unknown, place: Place): Promise<void> {
    if (!isRecord(record)) return this.reject('not an object', shown(record), place);
    const fields = Object.keys(record).filter((field) => record[field] !== undefined);
    const unknown = fields.filter(
      (field) => !this.mappings.has(field) && this.mappingsOf(field).length === 0,
    );
    if (unknown.length > 0) {
      // A record may leave out what it has no value for, so only extra fields are drift.
      await this.rows.settle(place.origin, { extra: unknown, missing: [] });
      for (const field of unknown) this.mappings.set(field, this.mappingsOf(field));
    }

    const values: (string | null)[] = [];
    for (const field of fields) {
      for (const { index, below } of this.mappingsOf(field)) {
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
    if (line.length <= MAX_LINE_BYTES) return this.lines.add(line);
    return this.reject(`larger than ${MAX_LINE_BYTES / 2 ** 20} MiB`, shown(record), place);
  }

  /** Adds a row for the quarantine, which has its raw text and no values. */
  reject(problem: string, raw: string, { file, line }: Place): void {
    this.lines.add(JSON.stringify({ problem, raw: raw.toWellFormed(), file, line }));
  }

  /** Moves all that has been added into the table. */
  async finish(): Promise<void> {
    if (this.lines.isEmpty) return;
    const values = this.rows.columns.map(
      ({ name }, index) => `"values"[${index + 1}] as ${identifier(name)}`,
    );
    await this.rows.insert(`
      select file as ${SOURCE_FILE}, line as _line, raw as _raw, problem as __problem, ${values}
      from ${this.lines.asJson(LINE_TYPES)}`);
    this.lines.clear();
  }

  private mappingsOf(field: string): Mapping[] {
    const known = this.mappings.get(field);
    if (known) return known;
    const wanted = looseName(field);
    const mappings = this.rows.columns.flatMap(({ name, path }, index) => {
      if (looseName(path ?? name) === wanted) return [{ index, below: [] }];
      const [top = '', ...below] = pathSegments(path ?? '');
      return path && looseName(top) === wanted ? [{ index, below }] : [];
    });
    if (mappings.length > 0) this.mappings.set(field, mappings);
    return mappings;
  }
}

function shown(record: unknown): string {
  return truncate(
    inspect(record, { depth: 8, breakLength: Infinity, compact: true }),
    MAX_LINE_BYTES,
  );
}
