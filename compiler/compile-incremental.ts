// What the plan says of an incremental entity that only a look at its input can tell.

import { tableName } from '../pipeline/names.ts';
import { dropsMissingKeys, mergeKeyOf } from '../pipeline/traits.ts';
import { batchWarnings } from './batch-warnings.ts';
import type { UnplacedEntity } from './compile-entity.ts';
import { originOf } from './key-origin.ts';
import { nodesOf, type SqlNode, SqlParser } from './sql-parser.ts';

export function withIncrementalFacts(
  entities: readonly UnplacedEntity[],
): Promise<UnplacedEntity[]> {
  return SqlParser.use(async (parser) => {
    let aggregates: ReadonlySet<string> | undefined;
    const completed: UnplacedEntity[] = [];
    for (const entity of entities) {
      const { source } = entity;
      const input = 'reads' in source && entities.find(({ key }) => key === source.incremental);
      if (!input) {
        completed.push(entity);
        continue;
      }
      const parsed = source.kind === 'sql' ? await parser.parse(source.sql) : undefined;
      const tree = parsed && 'tree' in parsed ? parsed.tree : undefined;
      const followedKey = tree && followedKeyOf(entity, input, tree);
      // Listing the aggregates takes longer than the rest of a compile.
      if (tree && !followedKey && selectsFunction(tree))
        aggregates ??= await parser.aggregateFunctions();
      const warnings = batchWarnings(
        entity,
        input,
        tree && { tree, aggregates: aggregates ?? new Set(), followsKey: Boolean(followedKey) },
      );
      completed.push({
        ...entity,
        source: {
          ...source,
          followedKey,
          batchWarnings: warnings.length > 0 ? warnings : undefined,
        },
      });
    }
    return completed;
  });
}

/** The input's key columns in the order of the entity's, if the two merges provably share a key. */
function followedKeyOf(
  entity: UnplacedEntity,
  input: UnplacedEntity,
  tree: SqlNode,
): string[] | undefined {
  const [key, inputKey] = [mergeKeyOf(entity.write), mergeKeyOf(input.write)];
  // With these, the input's row of a key is not all that decides whether the entity has the key.
  const hasOtherCauses = dropsMissingKeys(entity.write) || entity.takesBackfills;
  const onSpark = entity.source.kind === 'sql' && entity.source.spark;
  if (!key || key.length !== inputKey?.length || hasOtherCauses || onSpark) return undefined;
  const origins = key.flatMap((column) => originOf(tree, column, tableName(input.key)) ?? []);
  return inputKey.every((column) => origins.includes(column.toLowerCase())) ? origins : undefined;
}

function selectsFunction(tree: SqlNode): boolean {
  const selected = nodesOf(tree).map((node) => [node.select_list, node.qualify]);
  return nodesOf(selected).some((node) => node.class === 'FUNCTION');
}
