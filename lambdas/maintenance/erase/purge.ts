// The last part of an erasure: deletes the files that still hold rows which no reader sees any more.

import type { EntityKey } from '../../../pipeline/names.ts';
import { type Plan, tasksOf } from '../../../pipeline/plan.ts';
import { migrate } from '../../lake/migrate.ts';
import type { Table } from '../../lake/table.ts';
import { type Removed, vacuum } from '../vacuum.ts';

/** A draft holds nothing that its source will not give again, since none of its input counts as read. */
export function dropDraft(table: Table): Promise<Table> {
  return table.untilCommitted(async (latest) =>
    latest.state.draft
      ? latest.commit({ operation: 'DROP DRAFT', state: { draft: undefined } })
      : latest,
  );
}

/** Leaves only what the latest version needs, and the version that each subscriber has taken. */
export async function purgeTable(table: Table, entity: EntityKey, plan: Plan): Promise<Removed> {
  // A table in format 1 would keep both its private files and any copies of them.
  const migrated = await table.untilCommitted((latest) => migrate(latest, plan));
  const handoffs = tasksOf(plan, 'handoff').filter((handoff) => handoff.table === entity);
  return vacuum(
    await dropDraft(migrated),
    'latest',
    handoffs.map(({ key }) => key),
  );
}

/** The table that a rename left behind is only an earlier version of its heir, so all its rows go. */
export async function purgeFormerTable(table: Table): Promise<Removed> {
  const emptied = await table.untilCommitted(async (latest) => {
    const { content, state } = latest;
    const { files = [], sideFiles = [], quarantine = [], refresh } = content ?? {};
    const isEmpty = files.length + sideFiles.length + quarantine.length === 0 && !refresh;
    if (!content || (isEmpty && !state.draft)) return latest;
    return latest.commit({
      operation: 'PURGE',
      publish: { ...content, files: [], sideFiles: [], quarantine: [], refresh: undefined },
    });
  });
  return vacuum(emptied, 'latest', []);
}
