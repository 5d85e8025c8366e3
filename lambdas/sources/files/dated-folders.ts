// With `datedFolders`, the listing starts some days before the latest folder that has been loaded.
// It goes by that folder and not by the clock, so a pipeline that stood still for a month misses nothing.
import { PermanentError } from '../../../pipeline/errors.ts';
import type { FileSourcePlan } from '../../../pipeline/plan.ts';
import type { Progress } from '../../lake/table-state.ts';
import type { StoredObject } from '../../store/object-store.ts';
import { prefixOf } from './landing.ts';

const DAY_MS = 86_400_000;

/** The key after which new files are looked for. Undefined is all of them. */
export function listingStart(
  { glob, datedFolders }: FileSourcePlan,
  { latestFolder }: Progress,
): string | undefined {
  if (!datedFolders || !latestFolder) return undefined;
  const [year = '', month = '', day = ''] = new Date(
    Date.parse(latestFolder) - datedFolders.lookbackDays * DAY_MS,
  )
    .toISOString()
    .split(/[-T]/);
  return (
    prefixOf(glob) +
    datedFolders.format.replace('YYYY', year).replace('MM', month).replace('DD', day)
  );
}

/** Refuses a file that is named otherwise, as the listing could pass others like it over. */
export function latestFolder(
  { glob, datedFolders }: FileSourcePlan,
  before: Progress,
  loaded: readonly StoredObject[],
  asOf: string,
): string | undefined {
  if (!datedFolders) return undefined;
  const { format } = datedFolders;
  const prefix = prefixOf(glob);
  const dates = loaded.map(({ key }) => {
    const part = (token: string): string =>
      key.slice(prefix.length + format.indexOf(token)).slice(0, token.length);
    const date = `${part('YYYY')}-${part('MM')}-${part('DD')}`;
    const expected = prefix + format.replace(/YYYY|MM|DD/g, part);
    if (key.startsWith(expected) && new Date(date).toJSON()?.startsWith(date)) return date;
    throw new PermanentError(
      `${key} does not begin with ${prefix}${format}, as datedFolders says that it does.`,
      { suggestion: 'Move it, narrow files, or fix the format.' },
    );
  });
  // A folder from the future is a mistake, and must not hide the present.
  return [before.latestFolder ?? [], dates.filter((date) => date <= asOf)].flat().sort().at(-1);
}
