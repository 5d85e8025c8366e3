import { expect, test } from 'vitest';
import * as errors from '../../pipeline/errors.ts';
import * as exported from '../../pipeline/index.ts';
import { tokensOf } from './pages.ts';

const ERROR_CLASSES = Object.entries({ ...errors, ...exported }).filter(
  ([, value]) => value instanceof Function && value.prototype instanceof Error,
);

/** The names in the first column of each table on the page. */
const TABLES = tokensOf('docs/reference/errors.md', 'table').map(({ rows }) =>
  rows.map(([first]) => first.text.replaceAll('`', '')),
);

test('the reference has a row for every error class', () => {
  const names = ERROR_CLASSES.map(([name]) => name);
  expect(names).toEqual(expect.arrayContaining(['SqlError', 'RetryAfterError']));
  expect(names.filter((name) => !TABLES.flat().includes(name))).toEqual([]);
});

test('its first table has exactly the errors that are not retried', () => {
  const permanent = ERROR_CLASSES.filter(([, type]) => errors.isPermanent(type.prototype));
  expect(TABLES[0].toSorted()).toEqual(permanent.map(([name]) => name).toSorted());
});
