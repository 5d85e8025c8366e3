import { appendFileSync, rmSync } from 'node:fs';
import { literal } from '../../pipeline/sql.ts';

const FLUSH_AT_CHARACTERS = 2 ** 20;
// DuckDB allocates buffers of twice the longest line, so the bound is kept as small as the data allows.
const LEAST_LINE_BOUND_BYTES = 2 ** 20;
const MAX_BYTES_PER_CHARACTER = 3;

/** Buffers lines into a scratch file for DuckDB. It is synchronous, so a SQL function can write to it. */
export class LineFile {
  /** How much has been written to the disk. */
  bytes = 0;
  private pending = '';
  private longestLineBytes = LEAST_LINE_BOUND_BYTES;

  constructor(readonly path: string) {}

  get isEmpty(): boolean {
    return this.bytes === 0 && this.pending === '';
  }

  add(line: string): void {
    this.longestLineBytes = Math.max(this.longestLineBytes, line.length * MAX_BYTES_PER_CHARACTER);
    this.pending += `${line}\n`;
    if (this.pending.length >= FLUSH_AT_CHARACTERS) this.flush();
  }

  flush(): void {
    const bytes = Buffer.from(this.pending);
    appendFileSync(this.path, bytes);
    this.bytes += bytes.length;
    this.pending = '';
  }

  /** A relation of the lines as JSON objects. `types` gives each field's SQL type. */
  asJson(types: Readonly<Record<string, string>>): string {
    this.flush();
    const columns = Object.entries(types).map(
      ([name, type]) => `${literal(name)}: ${literal(type)}`,
    );
    return `read_json(${literal(this.path)}, format = 'newline_delimited', hive_partitioning = false,
      maximum_object_size = ${this.longestLineBytes}, columns = { ${columns} })`;
  }

  /** Frees the disk. More lines may be added afterwards. */
  clear(): void {
    rmSync(this.path, { force: true });
    this.bytes = 0;
    this.pending = '';
  }
}
