import { type EntityKey, keyOfTable, splitKey, tableName } from '../pipeline/names.ts';
import type { ParsedEntity } from '../pipeline/schema/pipeline.ts';

/** Each renamed entity's former key, and what is wrong with those that cannot be. */
export function readRenames(declared: ReadonlyMap<EntityKey, ParsedEntity>): {
  renames: Map<EntityKey, EntityKey>;
  problems: string[];
} {
  const renames = new Map<EntityKey, EntityKey>();
  const heirs = new Map<EntityKey, EntityKey>();
  const problems: string[] = [];
  for (const [key, { renamedFrom }] of declared) {
    if (renamedFrom === undefined) continue;
    const former = keyOfTable(
      /[.:]/.test(renamedFrom) ? renamedFrom : `${splitKey(key).layer}.${renamedFrom}`,
    );
    const rival = heirs.get(former);
    const place = `${tableName(key)}.renamedFrom names ${tableName(former)}`;
    if (declared.has(former))
      problems.push(`${place}, which is still declared; remove or rename that one`);
    else if (rival)
      problems.push(`${place}, as ${tableName(rival)} does; only one can keep its table`);
    renames.set(key, former);
    heirs.set(former, key);
  }
  return { renames, problems };
}
