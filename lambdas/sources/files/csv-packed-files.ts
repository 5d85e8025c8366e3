import { LineFile } from '../../sql/line-file.ts';
import type { CsvBody } from './csv-body.ts';
import { CsvGuard } from './csv-guard.ts';
import type { Header } from './csv-header.ts';
import type { LandedFile } from './landed-file.ts';

const LARGEST_MEMBER_CHARACTERS = 2 ** 18;

interface Member {
  readonly file: LandedFile;
  readonly prefix: string;
  readonly linesAbove: number;
  /** Its first line in the packed file, counted from 1. */
  readonly firstLine: number;
}

/** A line as its own file has it. */
export interface OriginalLine {
  readonly file: LandedFile;
  readonly line: number;
  readonly raw: string;
}

/**
 * The bodies of small files that share a header, in one file. DuckDB spends longer on opening a
 * file than on hundreds of rows. Each line begins with one more field: its own file's key.
 */
export class PackedCsvFiles implements CsvBody {
  readonly linesAbove = 0;
  readonly hasQuotedLineBreak = false;
  readonly pack = this;
  readonly members: Member[] = [];
  mayHaveDecimalCommas = false;
  private readonly lines: LineFile;
  private lineCount = 0;

  constructor(
    /** The member with the first key, for messages about the header. */
    public file: LandedFile,
    readonly path: string,
    readonly header: Header,
  ) {
    this.lines = new LineFile(path);
  }

  get bytes(): number {
    return this.lines.bytes;
  }

  /** Only small files whose quotes all close on their own line. An open quote would swallow the next file's lines. */
  static accepts({ key }: LandedFile, { separator }: Header, body: string): boolean {
    if (body.length > LARGEST_MEMBER_CHARACTERS || /[\r\n\0]/.test(key)) return false;
    const edge = `[${separator}\\n]`;
    return (
      !body.includes('"') ||
      !body.replace(new RegExp(`(?<=^|${edge})(?:"[^"\\n]*")+(?=$|${edge})`, 'g'), '').includes('"')
    );
  }

  add(file: LandedFile, linesAbove: number, body: string): void {
    const prefix = `"${file.key.replaceAll('"', '""')}"${this.header.separator}`;
    const lines = body.split('\n');
    this.members.push({ file, prefix, linesAbove, firstLine: this.lineCount + 1 });
    if (file.key < this.file.key) this.file = file;
    this.lineCount += lines.length;
    this.mayHaveDecimalCommas ||= CsvGuard.mayHaveDecimalCommas(`${body}\n`, this.header.separator);
    this.lines.add(lines.map((line) => line && prefix + line).join('\n'));
  }

  flush(): void {
    this.lines.flush();
  }

  original(line: number, raw: string): OriginalLine {
    const { file, prefix, linesAbove, firstLine } = this.members.findLast(
      (member) => member.firstLine <= line,
    ) as Member;
    return { file, line: linesAbove + 1 + line - firstLine, raw: raw.slice(prefix.length) };
  }
}
