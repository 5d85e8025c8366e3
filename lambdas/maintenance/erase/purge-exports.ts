// An export keeps its target's keys outside the table, so an erasure must reach those too.

import { EXPORTS_FOLDER } from '../../../pipeline/lake-folders.ts';
import type { NodeKey } from '../../../pipeline/names.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { Workspace } from '../../sql/workspace.ts';
import type { ObjectStore } from '../../store/object-store.ts';
import { DeliveryFiles } from '../../tasks/exports/delivery-files.ts';
import { Claim, readExportRecord } from '../../tasks/exports/export-record.ts';
import { foldKeyLog } from '../../tasks/exports/key-log.ts';

/** Rewrites the log of a target's keys without those that it has lost. `tidyExports` deletes the old one. */
export async function forgetDeletedKeys(
  { lake, ledger }: { lake: ObjectStore; ledger: Ledger },
  workspace: Workspace,
  node: NodeKey,
): Promise<void> {
  if (!(await readExportRecord(ledger, node))?.acknowledged) return;
  const claimant = { entity: node, run: { runId: 'erase' }, pass: 1, attempt: 1 };
  const claim = (await Claim.take(ledger, claimant)) as Claim;
  const { acknowledged, pending, fencingToken } = claim.record;
  const files = new DeliveryFiles(workspace, lake, node, fencingToken);
  await claim.save({
    acknowledged: acknowledged && {
      ...acknowledged,
      keys: await foldKeyLog(files, acknowledged.keys),
    },
    pending: pending && { ...pending, keys: await foldKeyLog(files, pending.keys) },
  });
}

/** The exports that keep files in the lake, whether the pipeline still declares them or not. */
export async function storedExports(lake: ObjectStore): Promise<NodeKey[]> {
  return (await lake.folders(`${EXPORTS_FOLDER}/`)).map((name): NodeKey => `export:${name}`);
}
