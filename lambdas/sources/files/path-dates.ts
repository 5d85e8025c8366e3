// A snapshot file takes its date from its path.

import { PermanentError } from '../../../pipeline/errors.ts';

const DATES_IN_PATHS = [
  /year=(\d{4})\/month=(\d\d?)\/day=(\d\d?)/g,
  /(?<!\d)(\d{4})[-_/.](\d\d)[-_/.](\d\d)(?!\d)/g,
  /(?<!\d)((?:19|20)\d\d)(\d\d)(\d\d)(?:\d{4}|\d{6})?(?!\d)/g,
];

export function snapshotDateOf(key: string): string {
  const found = DATES_IN_PATHS.flatMap((pattern) => [...key.matchAll(pattern)])
    .map(
      ([, year, month = '', day = '']) =>
        `${year}-${month.padStart(2, '0')}-${day.padStart(2, '0')}`,
    )
    .filter((date) => new Date(date).toJSON()?.startsWith(date));
  const dates = [...new Set(found)];
  if (dates.length === 1) return dates[0] as string;
  const problem = dates.length === 0 ? 'no date' : `the dates ${dates.join(' and ')}`;
  throw new PermanentError(`The path of the snapshot ${key} holds ${problem}.`, {
    suggestion: 'Name it with one, like 2026-01-31, 2026/01/31 or 20260131, or narrow files.',
  });
}
