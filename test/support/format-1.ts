import { readFileSync } from 'node:fs';
import { unpack, withFolders } from '../fixtures/format-1/archive.mjs';
import { Project } from './project.ts';

export { filesIn, ledgerEntries } from '../fixtures/format-1/archive.mjs';
export * from '../fixtures/format-1/history.mjs';

/**
 * Two projects as the release with stored format 1 left them, and what that release answered.
 *
 * The shop's last run failed with a draft staged: land `MEND` to resume it. Finance has taken one
 * handoff, and another waits. `fixtures/format-1/history.mjs` says how they came to be so.
 */
export async function unpackFormat1() {
  const [shop, finance] = [new Project(''), new Project('')];
  const folders = { shop: shop.folder, finance: finance.folder };
  await unpack(folders);
  const text = readFileSync(new URL('../fixtures/format-1/expected.json', import.meta.url), 'utf8');
  return { shop, finance, expected: JSON.parse(withFolders(text, folders)) };
}
