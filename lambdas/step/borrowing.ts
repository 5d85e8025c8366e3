// Rows that were made from another stage's or stack's tables are borrowed, and so are all that are
// made from those. They are never added to, nor mixed with this stage's own: each load into or out of
// them starts from nothing. So no shortcut ever compares a position in one lake with one in another.

import { isDeepStrictEqual } from 'node:util';
import { readsOf } from '../../pipeline/traits.ts';
import type { Borrowed, Progress } from '../lake/table-state.ts';
import type { SourceContext } from '../sources/source.ts';

type Borrower = Pick<SourceContext, 'table'> & { readonly borrowed?: Borrowed };

/** How the rows of this load are borrowed, if they are. Table rules decide no rows, so do not count. */
export async function borrowedBy({
  entity: { source, rowRuleReads = [] },
  inputs,
  run,
}: SourceContext): Promise<Borrowed | undefined> {
  const keys = [...readsOf({ source }), ...rowRuleReads];
  const { deferred } = inputs;
  const direct = deferred?.keys.filter((key) => keys.includes(key)) ?? [];
  if (deferred && direct.length > 0) {
    const limitedIn = deferred.limited.length > 0 && { limitedIn: run.runId };
    return { from: deferred.place, inputs: direct, ...limitedIn };
  }
  const tables = await Promise.all(keys.map((key) => inputs.table(key)));
  const [first] = tables.flatMap(({ state }) => state.content?.progress.borrowed ?? []);
  return first && { from: first.from, inputs: [] };
}

/** Why the load cannot build on the stored rows, as the end of a sentence. Undefined if it can. */
export function reasonToStartAfresh({ borrowed, table }: Borrower): string | undefined {
  if (borrowed) return `its inputs come from ${borrowed.from}`;
  const stored = table.state.content?.progress;
  if (stored?.borrowed) return `its rows were made from ${stored.borrowed.from}`;
  return stored?.givenRows ? "its rows were a test's" : undefined;
}

/** Whether stored rows or a draft were borrowed just as this load's are. */
export function isBorrowedAlike({ borrowed }: Borrower, stored: Progress): boolean {
  return !stored.givenRows && isDeepStrictEqual(borrowed, stored.borrowed);
}
