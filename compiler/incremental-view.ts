// A view has no rows of its own to be new, so `incremental:` over one follows the table behind it.

import { namedInputs } from '../pipeline/graph.ts';
import { keyOfTable, tableName } from '../pipeline/names.ts';
import { reach } from '../pipeline/reach.ts';
import type { Analysed, EntityScope } from './entity-scope.ts';

/** The entity's `incremental`, with a view's name replaced by that of its one table. */
export function withStoredInput(
  { incremental }: { readonly incremental?: string },
  query: Analysed,
  scope: EntityScope,
): { readonly incremental?: string } {
  const { views } = scope.around;
  const view = incremental === undefined ? undefined : views.get(keyOfTable(incremental));
  if (!view) return { incremental };
  if (scope.problems.length > 0) return {};

  // The stored tables and this view, as the query reaches them without going through the view.
  const reached = reach(namedInputs(query, query.reads), (key) => {
    const other = key === view.key ? undefined : views.get(key);
    return other ? namedInputs(other, other.reads) : [];
  });

  const refuse = (problem: string): { incremental?: string } => {
    scope.refuse('incremental', `names the view ${incremental}, ${problem}`);
    return {};
  };
  const [table, another] = view.reads;
  if (!reached.has(view.key)) return refuse('which the entity does not read; choose an input');
  if (!table) return refuse('which reads no table, and so has no new rows; choose another input');
  if (another)
    return refuse(
      `which reads several tables; name the one whose new rows count: ${view.reads.map(tableName).join(' or ')}`,
    );
  if (reached.has(table))
    return refuse(
      `but the query also reads ${tableName(table)} in another way, and would see only new rows there too; name ${tableName(table)} if you mean that`,
    );
  return { incremental: tableName(table) };
}
