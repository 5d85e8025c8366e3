import { fingerprint } from '../pipeline/fingerprint.ts';
import { type EntityKey, splitKey } from '../pipeline/names.ts';
import type { EntityPlan } from '../pipeline/plan.ts';
import type { ParsedEntity } from '../pipeline/schema/pipeline.ts';
import { incrementalOf, isKeyed, writeTraits } from '../pipeline/traits.ts';
import { essenceOf } from './sql-facts.ts';

type Compiled = Pick<EntityPlan, 'source' | 'write' | 'rules'> & {
  /** In place of the write's own. */
  readonly deleteWhen?: string;
};
type Rename = readonly [now: EntityKey, before: EntityKey];

// Any subset of an entity's renamed inputs may be the new ones, so the work doubles with each.
const MAX_RENAMED_INPUTS = 8;

/** The user's function, where changing it outdates the rows. Mending how an extractor fetches does not. */
export function decisiveCode(
  entity: ParsedEntity,
  { write }: Pick<Compiled, 'write'>,
): string | undefined {
  if ('transform' in entity) return String(entity.transform);
  if ('files' in entity) return entity.parse && String(entity.parse);
  return 'extract' in entity && writeTraits(write).replacesTable
    ? String(entity.extract)
    : undefined;
}

/** Tables store this, so a later option may join it only when it is set. */
export function hashDefinition(
  entity: ParsedEntity,
  { source, write, rules, deleteWhen }: Compiled,
  undone: readonly Rename[] = [],
): string {
  const asBefore = (text: string): string => undone.reduce(withFormerName, text);
  const code = decisiveCode(entity, { write });
  const incremental = incrementalOf({ source });
  return fingerprint({
    kind: source.kind,
    version: entity.version,
    engine: 'spark' in source && source.spark ? 'spark' : undefined,
    code: code && asBefore(code.replace(/\s+/g, ' ')),
    sql: 'sql' in source ? asBefore(essenceOf(source.sql)) : undefined,
    reading: 'reading' in source ? source.reading : undefined,
    handoff: source.kind === 'handoff' ? source.from : undefined,
    delta: source.kind === 'delta' ? source.folder : undefined,
    files:
      source.kind === 'files'
        ? [source.glob, source.format, source.encoding, source.snapshot]
        : undefined,
    parsing: source.kind === 'files' ? source.parsing : undefined,
    incremental: undone.find(([now]) => now === incremental)?.[1] ?? incremental,
    write: [
      write.mode,
      write.partitionBy,
      isKeyed(write) && [
        write.key,
        write.orderBy,
        write.deleteWhen && asBefore(deleteWhen ?? write.deleteWhen),
        write.whenMissing,
      ],
    ],
    rules: rules
      .filter(({ severity }) => severity === 'error')
      .map(({ sql }) => asBefore(essenceOf(sql)))
      .sort(),
  });
}

/** The hashes that the same definition had before some of its inputs were renamed. */
export function formerHashes(
  entity: ParsedEntity,
  compiled: Compiled,
  renames: readonly Rename[],
): string[] | undefined {
  let subsets: (readonly Rename[])[] = [[]];
  for (const rename of renames.slice(0, MAX_RENAMED_INPUTS))
    subsets = subsets.flatMap((subset) => [subset, [...subset, rename]]);
  if (renames.length > MAX_RENAMED_INPUTS) subsets.push(renames);
  const hashes = subsets.slice(1).map((undone) => hashDefinition(entity, compiled, undone));
  return hashes.length > 0 ? hashes : undefined;
}

function withFormerName(text: string, [now, before]: Rename): string {
  const [from, to] = [splitKey(now), splitKey(before)];
  const mention = new RegExp(`\\b${from.layer}("? ?\\. ?"?)${from.name}\\b`, 'gi');
  return text.replace(mention, `${to.layer}$1${to.name}`);
}
