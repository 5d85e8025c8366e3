import { rm } from 'node:fs/promises';
import { UnreadableFileError } from '../../../pipeline/errors.ts';
import { SOURCE_FILE } from '../../../pipeline/names.ts';
import type { FileSourcePlan } from '../../../pipeline/plan.ts';
import { literal } from '../../../pipeline/sql.ts';
import { RecordSpool } from '../text/record-spool.ts';
import type { TextRows } from '../text/text-rows.ts';
import { type CsvBody, extractBody } from './csv-body.ts';
import { formatOf, type LandedFile } from './landed-file.ts';
import { readCsv } from './read-csv.ts';
import { readJson } from './read-json.ts';
import { readParquet } from './read-parquet.ts';

/**
 * Reads files of any format into text rows. An unreadable file gives one row that says so and none
 * of its own, and its error is returned for the entity's `onBadFile` to deal with.
 */
export async function readFiles(
  files: readonly LandedFile[],
  plan: FileSourcePlan,
  rows: TextRows,
  info: (message: string) => void,
): Promise<Map<string, UnreadableFileError>> {
  const spool = new RecordSpool(rows);
  const byHeader = new Map<string, CsvBody[]>();
  const errors: UnreadableFileError[] = [];

  for (const file of files) {
    const format = plan.format ?? formatOf(file.key);
    try {
      if (format === 'parquet') await readParquet(file, rows);
      else if (format === 'json' || format === 'jsonl')
        await readJson(file, format, plan.encoding, spool);
      else {
        const body = await extractBody(file, rows, plan.encoding, info);
        const layout = JSON.stringify([
          body?.header.separator,
          body?.header.padded,
          body?.header.fields,
        ]);
        if (body) byHeader.set(layout, [...(byHeader.get(layout) ?? []), body]);
      }
    } catch (error) {
      if (!(error instanceof UnreadableFileError)) throw error;
      errors.push(error);
    }
    await rm(file.path);
  }
  for (const bodies of byHeader.values()) {
    errors.push(...(await readCsv(bodies, rows, spool)));
    for (const { path } of bodies) await rm(path);
  }
  await spool.finish();

  const unreadable = new Map(errors.map((error) => [error.context.file as string, error]));
  for (const [key, { message }] of unreadable) {
    await rows.workspace.db.run(`delete from ${rows.table} where ${SOURCE_FILE} = ${literal(key)}`);
    await rows.insert(`select ${literal(key)} as ${SOURCE_FILE}, ${literal(message)} as __problem`);
  }
  return unreadable;
}
