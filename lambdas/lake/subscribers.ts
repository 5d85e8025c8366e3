// Which subscribers can read format 2. The handoff step finds that out from their inboxes, and notes
// it in the lake, because maintenance has no access to another pipeline's ledger.
import { PRIVATE_ROOT } from '../../pipeline/lake-folders.ts';
import { type Plan, tasksOf } from '../../pipeline/plan.ts';
import type { ObjectStore } from '../store/object-store.ts';
import { toStoredJson } from '../store/stored-json.ts';
import type { Table } from './table.ts';

function noteKey(subscriber: string): string {
  return `${PRIVATE_ROOT}/subscribers/${subscriber}/reads-format-2.json`;
}

export async function isUpgraded(lake: ObjectStore, subscriber: string): Promise<boolean> {
  return (await lake.get(noteKey(subscriber))) !== undefined;
}

export async function noteUpgraded(lake: ObjectStore, subscriber: string): Promise<void> {
  await lake.put(noteKey(subscriber), toStoredJson({ at: new Date().toISOString() }));
}

/** A pin counts too: a handoff that now names another table may have left versions of this one. */
export async function hasOldSubscriber(table: Table, plan: Plan): Promise<boolean> {
  const upgraded = tasksOf(plan, 'handoff')
    .filter((handoff) => handoff.table === table.key || handoff.key in (table.state.pins ?? {}))
    .map(({ to }) => isUpgraded(table.store.lake, to));
  return (await Promise.all(upgraded)).includes(false);
}
