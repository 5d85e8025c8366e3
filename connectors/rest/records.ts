import { stringify } from 'lossless-json';
import { truncate } from '../../pipeline/error-record.ts';
import { PermanentError } from '../../pipeline/errors.ts';
import { listSome } from '../../pipeline/text.ts';
import type { JsonAnswer } from './client.ts';
import { isObject, valueAt } from './json.ts';
import { placeOf } from './page-request.ts';

const ENVELOPE_DEPTH = 4;
const USUAL_NAMES = /(^|\.)(data|items|results|records|value|values|hits|nodes|edges|entries)$/i;

/** An answer of another shape is an error. Taken for an empty page, it could empty the table. */
export function recordsOf({ json, url }: JsonAnswer, records: string | undefined): unknown[] {
  if (json === undefined) return [];
  if (records === '$' && isObject(json)) return [json];
  const path = records?.replace(/\?$/, '') ?? '$';
  const found = valueAt(json, path);
  if (Array.isArray(found) && found.length > 0) return found;

  const complaint = complaintIn(json);
  if (complaint) {
    throw new PermanentError(`${placeOf(url)} answered with an error: ${complaint}.`, {
      suggestion: "Check restApi's url, its parameters and its credentials.",
    });
  }
  const isLeftOut = found === undefined && records?.endsWith('?') && isObject(json);
  if (Array.isArray(found) || found === null || isLeftOut) return [];

  const fields = isObject(json) ? ` It has ${listSome(Object.keys(json), 10) || 'no fields'}.` : '';
  const guess = guessRecordsPath(json);
  throw new PermanentError(
    `The answer of ${placeOf(url)} ${records ? `has no array at ${path}` : 'is not an array'}.${fields}`,
    { suggestion: remedy(json, records && path, guess) },
  );
}

function remedy(json: unknown, path: string | undefined, guess: string | undefined): string {
  if (Array.isArray(json)) return 'It is an array itself, so drop records.';
  if (guess) return `Set records: '${guess}'.`;
  return path
    ? `Fix records, or write '${path}?' if the API leaves it out when it is empty.`
    : "Set records to the path of its records, or to '$' if it is one record.";
}

/** GraphQL and Slack, among others, report a failure with status 200. */
function complaintIn(json: unknown): string | undefined {
  const complaint = [valueAt(json, 'error'), valueAt(json, 'errors')].find((value) =>
    typeof value === 'string' || isObject(value) || Array.isArray(value)
      ? Object.keys(value).length > 0
      : value === true,
  );
  return complaint === undefined ? undefined : truncate(stringify(complaint) ?? '', 300);
}

/** Of the arrays of objects in an answer: one with a usual name, or else the longest. */
export function guessRecordsPath(json: unknown): string | undefined {
  const rank = ({ path }: { path: string }): number => Number(USUAL_NAMES.test(path));
  return arraysIn(json, [])
    .filter(({ path }) => path !== 'errors')
    .toSorted((a, b) => rank(b) - rank(a) || b.length - a.length)[0]?.path;
}

function arraysIn(value: unknown, above: readonly string[]): { path: string; length: number }[] {
  if (Array.isArray(value))
    return above.length > 0 && value.every(isObject)
      ? [{ path: above.join('.'), length: value.length }]
      : [];
  if (!isObject(value) || above.length === ENVELOPE_DEPTH) return [];
  return Object.entries(value).flatMap(([name, inner]) => arraysIn(inner, [...above, name]));
}
