import { PipelineConfigurationError } from './errors.ts';
import { listSome } from './text.ts';

const MATCHES_LISTED = 10;

/**
 * The id that a user means by `given`: the one that equals it, or else the only one that begins with
 * it. With no match it returns `given`, which the caller then reports as unknown in its own words.
 *
 * @param kind What the ids name, such as `run`.
 */
export function completeId(kind: string, given: string, ids: Iterable<string>): string {
  requireId(kind, given);
  const matches = [...new Set(ids)].filter((id) => id.startsWith(given));
  if (matches.includes(given)) return given;
  if (matches.length <= 1) return matches[0] ?? given;
  throw new PipelineConfigurationError(
    `More than one ${kind} has an id that begins with ${given}: ${listSome(matches, MATCHES_LISTED)}.`,
    { suggestion: 'Give more of the id.' },
  );
}

/** An empty id, as an unset shell variable gives, would be a prefix of every id. */
export function requireId(kind: string, given: string): void {
  if (given !== '') return;
  throw new PipelineConfigurationError(`The id of the ${kind} is empty.`, {
    suggestion: 'Give the id, or its first characters.',
  });
}
