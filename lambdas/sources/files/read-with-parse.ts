import { Readable } from 'node:stream';
import type { CodeContext, FileEntity } from '../../../pipeline/definition.ts';
import { messageOf, truncate } from '../../../pipeline/error-record.ts';
import { PipelineConfigurationError, PipelineExecutionError } from '../../../pipeline/errors.ts';
import { requireIterable, unpack } from '../pages.ts';
import { RecordMapper } from '../text/record-mapper.ts';
import { type CreateReader, fileByFile } from './file-reader.ts';
import { bytesOf, unreadableQuoting } from './landed-file.ts';

/** Reads each file with the user's function. What that throws makes the file unreadable. */
export function parseReader(entity: Pick<FileEntity, 'parse'>, code: CodeContext): CreateReader {
  return fileByFile(async (file, { rows }) => {
    const { key } = file;
    const mapper = new RecordMapper(rows, key, key);
    // `stream.pipe(parser)` hands no error on, so a damaged gzip must be found before it begins.
    if (file.gzipped) for await (const _chunk of bytesOf(file));
    const stream = Readable.from(bytesOf(file), { objectMode: false });
    try {
      const pages = await entity.parse?.({ ...code, key, stream });
      for await (const page of requireIterable(pages, 'parse') ?? [])
        for (const record of unpack(page).rows) mapper.add(record);
    } catch (error) {
      if (code.signal.aborted || !blamesTheFile(error)) throw error;
      const said = truncate(messageOf(error), 500).replace(/\.$/, '');
      throw unreadableQuoting(
        file,
        said,
        (quote) => `parse threw: ${quote}`,
        'Fix the file, or the function.',
        error,
      );
    } finally {
      stream.destroy();
    }
    mapper.end();
  });
}

/** steplake's own errors keep their meaning, and those of the disk or the network may pass. */
function blamesTheFile(error: unknown): boolean {
  const { syscall, cause } = Object(error) as NodeJS.ErrnoException;
  const isOurs =
    error instanceof PipelineExecutionError || error instanceof PipelineConfigurationError;
  return !isOurs && !syscall && (!cause || blamesTheFile(cause));
}
