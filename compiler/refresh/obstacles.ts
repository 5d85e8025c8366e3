// What rules out every incremental way, wherever it stands in the query or the rules.

import type { EntityPlan } from '../../pipeline/plan.ts';
import { enclosed } from '../../pipeline/sql.ts';
import { doubtAbout } from '../determinism.ts';
import { nodesOf, type SqlNode } from '../sql-parser.ts';
import type { Binder, Obstacle } from './binder.ts';
import { VOLATILE } from './function-kinds.ts';
import { isAggregate } from './names.ts';
import { ownNodesOf } from './syntax.ts';

export async function obstacleIn(
  binder: Binder,
  { rules, clock, source }: EntityPlan,
  query: SqlNode,
): Promise<Obstacle | undefined> {
  if (clock === 'time') {
    return {
      reason: 'it reads the time of day, which every run changes',
      remedy: 'Use current_date, or read the time in an entity downstream.',
    };
  }
  if ('reads' in source && source.reads.length === 0) return { reason: 'it reads no table' };

  const conditions: SqlNode[] = [];
  for (const { name, sql } of rules) {
    const condition = (await binder.parse(`select ${enclosed(sql)}`)).select_list?.[0] ?? {};
    const looksAround = (node: SqlNode): boolean => node.class === 'WINDOW' || isAggregate(node);
    if (ownNodesOf(condition).some(looksAround))
      return { reason: `the rule ${name} has a window`, remedy: 'Make it a table rule.' };
    conditions.push(condition);
  }
  const [found] = [
    ...nodesOf([query, ...conditions]).flatMap((node) => chanceIn(node) ?? []),
    ...nodesOf(query).flatMap((node) => unprovedIn(node) ?? []),
  ];
  return found;
}

function chanceIn(node: SqlNode): Obstacle | undefined {
  const name = node.function_name ?? '';
  // A seed repeats a sample only of the very same rows.
  const sample = node.sample && 'it takes a sample';
  const doubt = VOLATILE.has(name) ? `it calls ${name}()` : (sample ?? doubtAbout(node));
  if (!doubt) return undefined;
  return {
    reason: `${doubt}, so the same input can give other rows`,
    remedy: doubt.endsWith('order by') ? 'Give it one.' : 'Move that to an entity downstream.',
  };
}

function unprovedIn(node: SqlNode): Obstacle | undefined {
  if (node.type === 'RECURSIVE_CTE_NODE')
    return { reason: 'it has a recursive CTE', remedy: 'Move that to an entity of its own.' };
  if (
    node.class === 'COLLATE' ||
    node.type_expr?.children?.some((one) => one.alias === 'collation')
  )
    return { reason: 'it compares text by a collation', remedy: 'Use lower() in its place.' };
  if (node.class === 'POSITIONAL_REFERENCE')
    return { reason: 'it names a column by its position', remedy: 'Use its name.' };
  // `name.lower()` is parsed as a function of the schema `name`, which hides the column.
  if (node.function_name && node.schema && node.schema !== 'main') {
    const { schema, function_name: name } = node;
    return { reason: `it calls ${schema}.${name}()`, remedy: `Write ${name}(${schema}).` };
  }
  return undefined;
}
