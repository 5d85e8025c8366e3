import { createReadStream, statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { messageOf } from '../../pipeline/error-record.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { PAGE_START } from './document.ts';

/** Writes the page to a file that is new, is empty, or holds a page that was saved before. */
export async function savePage(path: string, render: () => Promise<string>): Promise<void> {
  const present = await startOf(path);
  if (present !== '' && !present.startsWith(PAGE_START)) {
    throw new PipelineConfigurationError(`${path} exists, and is not a page that steplake saved.`, {
      suggestion: 'Give --out another name, such as status.html, or remove the file first.',
    });
  }
  await writeFile(path, await render()).catch(cannotWrite);
}

/** What is no regular file, such as standard output, has nothing to lose. */
async function startOf(path: string): Promise<string> {
  const isFile = statSync(path, { throwIfNoEntry: false })?.isFile();
  return isFile ? text(createReadStream(path, { end: PAGE_START.length })).catch(cannotWrite) : '';
}

function cannotWrite(error: unknown): never {
  throw new PipelineConfigurationError(`The page cannot be written: ${messageOf(error)}.`, {
    suggestion: 'Give --out a file in a folder that exists.',
  });
}
