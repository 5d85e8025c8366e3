import type { EntityPlan } from '../../pipeline/plan.ts';
import type { RunRecord } from '../ledger/records.ts';
import type { Lakes } from '../protocol/lakes.ts';
import type { ObjectStore } from '../store/object-store.ts';
import { subfolder } from '../store/subfolder.ts';
import { openCurrent } from './rename.ts';
import type { Table } from './table.ts';

export function lakeToWrite({ lake, scratch }: Lakes, run: RunRecord, pass: number): ObjectStore {
  return run.mode === 'validate' ? subfolder(scratch, `${run.runId}/${pass}`) : lake;
}

export async function openInput(
  lakes: Lakes,
  run: RunRecord,
  pass: number,
  entity: EntityPlan,
): Promise<Table> {
  const table = await openCurrent(lakeToWrite(lakes, run, pass), entity);
  return run.mode === 'validate' && !table.content ? openCurrent(lakes.lake, entity) : table;
}
