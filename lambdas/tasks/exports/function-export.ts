// A version's changes are stored and recorded before the first batch, and finished before a newer
// version's. Otherwise a key that came in one version and went in the next could stay in the target.

import assert from 'node:assert/strict';
import { messageOf } from '../../../pipeline/error-record.ts';
import { EffectsWaitingError } from '../../../pipeline/errors.ts';
import type { ExportContext, FunctionExport } from '../../../pipeline/export-definition.ts';
import { fingerprint } from '../../../pipeline/fingerprint.ts';
import { nameOf } from '../../../pipeline/names.ts';
import { type ExportPlan, entityOf } from '../../../pipeline/plan.ts';
import { isSensitive } from '../../../pipeline/sensitive.ts';
import { NO_ROWS } from '../../../pipeline/summary.ts';
import { count } from '../../../pipeline/text.ts';
import { openCurrent } from '../../lake/rename.ts';
import type { Table } from '../../lake/table.ts';
import { RunRecords } from '../../ledger/run-records.ts';
import { onlyLists, type StepResult } from '../../protocol/step.ts';
import { declaredTypeOf } from '../../sql/types.ts';
import type { TaskContext } from '../../step/task-kind.ts';
import { batchesOf, storeChanges } from './batches.ts';
import { DeliveryFiles } from './delivery-files.ts';
import {
  awaitsRefresh,
  Claim,
  type Delivery,
  type Exported,
  type ExportRecord,
  nextToken,
  readExportRecord,
  workOf,
} from './export-record.ts';
import { definitionOf, exportedOf, isSameRows, isSameShape, sourceOf } from './export-source.ts';
import { changesSince, type TargetChanges, wholeTable } from './find-changes.ts';
import { hasMoved, type IdentifiedTarget, targetIdOf } from './identify-target.ts';
import { extendKeyLog, heldKeys, keysLeftBehind, requireSameKey } from './key-log.ts';

type FunctionExportPlan = ExportPlan & { readonly target: IdentifiedTarget };

// A step stops calling `write` long before its Lambda ends, and the next step goes on.
const STEP_MS = 120_000;

const CODE_CHANGED =
  "write has changed, and is taken to have the same target. If it now writes somewhere else, change the export's version, so that the whole table is delivered there.";

export async function functionExportStep(
  context: TaskContext,
  task: FunctionExportPlan,
  table: Table,
): Promise<StepResult> {
  const { ledger, request, definition, code, log } = context;
  const record = await readExportRecord(ledger, task.key);
  const declared = (await definition()).exports?.[nameOf(task.key)] as FunctionExport;
  const id = await targetIdOf(declared, code).catch((error: unknown) => {
    if (!onlyLists(request)) throw error;
    // A run that delivers nothing need not have the target's secrets.
    log({ level: 'info', message: `assumes that its target is the same: ${messageOf(error)}` });
    return record?.targetId;
  });
  const step = new FunctionExportStep(
    context,
    { ...task, target: { ...task.target, id } },
    declared,
  );
  if (onlyLists(request)) return step.list(table, record);
  // After a rename the rows are the same, but the next change set must be found in the new log.
  const isInSameLog = record?.acknowledged?.of.at.log === table.logVersion?.log;
  const isSameCode = record?.codeHash === step.codeHash;
  if (isInSameLog && isSameCode && step.isCurrent(table, record)) return step.report(record);

  const claim = await Claim.take(ledger, request);
  return claim ? step.perform(claim) : { outcome: 'abandoned' };
}

class FunctionExportStep {
  private readonly endsAt = Date.now() + STEP_MS;

  constructor(
    private readonly context: TaskContext,
    private readonly task: FunctionExportPlan,
    private readonly declared: FunctionExport,
  ) {}

  get codeHash(): string {
    return fingerprint(String(this.declared.write));
  }

  isCurrent(table: Table, record: ExportRecord | undefined): boolean {
    if (record?.pending || this.mustRefresh(record)) return false;
    return isSameRows(record?.acknowledged?.of, exportedOf(this.task, table, undefined));
  }

  /** Says what is due, and refuses the keys that a delivery would. It records nothing. */
  async list(table: Table, record: ExportRecord | undefined): Promise<StepResult> {
    const { ledger, request } = this.context;
    const due = this.isCurrent(table, record) ? undefined : await this.describeDue(table, record);
    if (due && (await new RunRecords(ledger, request.run.runId).performsEffects())) {
      throw new EffectsWaitingError(
        `This run was asked to perform effects, but this pass only lists them, and the export still owes ${due}.`,
        { suggestion: 'Resume the run with --perform-effects.' },
      );
    }
    const warnings = due ? [`It would deliver ${due}.`] : [];
    return { outcome: 'listed', report: { counts: NO_ROWS, warnings } };
  }

  async perform(claim: Claim): Promise<StepResult> {
    const { lake, plan } = this.context;
    if (this.unfinished(claim.record) && !(await this.deliver(claim))) return { outcome: 'more' };

    // Only a table that is read after the claim is sure to be as new as any earlier attempt's.
    const table = await openCurrent(lake, entityOf(plan, this.task.table));
    const { record } = claim;
    const { pending, acknowledged } = record;
    const of = exportedOf(this.task, table, (pending ?? acknowledged)?.of);
    if (acknowledged && this.isCurrent(table, record)) {
      await claim.save({ acknowledged: { ...acknowledged, of } });
      return this.finish(claim);
    }
    await this.begin(claim, table, of);
    return (await this.deliver(claim)) ? this.finish(claim) : { outcome: 'more' };
  }

  report(record: ExportRecord | undefined, warnings: readonly string[] = []): StepResult {
    const work = workOf(record, this.context.request.run.runId);
    return { outcome: 'done', report: { counts: NO_ROWS, warnings, export: work } };
  }

  /** Most edits of a function keep its target, so an edit is worth a warning and not a whole delivery. */
  private async finish(claim: Claim): Promise<StepResult> {
    const { codeHash } = this;
    const { codeHash: former = codeHash, targetId } = claim.record;
    if (claim.record.codeHash !== codeHash) await claim.save({ codeHash });
    return this.report(claim.record, former !== codeHash && !targetId ? [CODE_CHANGED] : []);
  }

  private mustRefresh(record: ExportRecord | undefined): boolean {
    return awaitsRefresh(record, this.context.request.run);
  }

  /** A full refresh or a new definition gives a delivery up, which is the way past a row that the target refuses. */
  private unfinished(record: ExportRecord | undefined): Delivery | undefined {
    const isWanted =
      record?.pending?.of.definition === definitionOf(this.task) && !this.mustRefresh(record);
    return isWanted ? record.pending : undefined;
  }

  private async describeDue(
    table: Table,
    record: ExportRecord | undefined,
  ): Promise<string | undefined> {
    const { db } = this.context.workspace;
    const unfinished = this.unfinished(record);
    if (unfinished?.size === 0 && unfinished.isWhole) return 'an empty table';
    if (unfinished)
      return `the last ${count(unfinished.size - unfinished.done, 'change')} of version ${unfinished.of.version}`;
    const changes = await this.changesOf(table, record);
    const [upserts, deletes] = [await db.count(changes.upserts), await db.count(changes.deletes)];
    if (upserts + deletes === 0) return changes.isWhole ? 'an empty table' : undefined;
    const due = `${count(upserts, 'upsert')} and ${count(deletes, 'delete')}`;
    // The throwaway table of validate mode has no change set, though the real one will.
    const isUpperBound = this.context.request.run.mode === 'validate' && changes.isWhole;
    return isUpperBound ? `up to ${due}` : due;
  }

  private async changesOf(table: Table, record: ExportRecord | undefined): Promise<TargetChanges> {
    const { task } = this;
    const { workspace } = this.context;
    const source = sourceOf(workspace, task, table);
    requireSameKey(record, source.key, task.target);
    const base = record?.pending || this.mustRefresh(record) ? undefined : record?.acknowledged?.of;
    const changes =
      base && isSameShape(base, exportedOf(task, table, undefined))
        ? await changesSince(workspace, source, base.at)
        : undefined;
    if (changes) return changes;
    const held = await heldKeys(this.filesOf(record), record, source.key, task.target);
    return wholeTable(workspace, source, held);
  }

  private async begin(claim: Claim, table: Table, of: Exported): Promise<void> {
    const { workspace, request, log } = this.context;
    const { record } = claim;
    const files = this.filesOf(record);
    const { columns, key } = sourceOf(workspace, this.task, table);
    const changes = await this.changesOf(table, record);
    if (changes.isWhole && record.acknowledged)
      log({
        level: 'info',
        message: `delivers all of version ${of.version}, not only its changes`,
      });

    const earlier = changes.isWhole ? [] : (record.acknowledged?.keys.files ?? []);
    const keys = await extendKeyLog(files, { columns: key, files: earlier }, changes.keyChanges);
    const stored = await storeChanges(files, changes, columns, keys);
    const { target } = this.task;
    await claim.save({
      // With no earlier keys, as after an empty table, the changes are all of the rows.
      pending: { of, ...stored, isWhole: changes.isWhole, bringsAllRows: earlier.length === 0 },
      targetVersion: target.version,
      targetId: target.id,
      leftBehind: await keysLeftBehind(files, record, target),
      codeHash: hasMoved(record, target) ? undefined : record.codeHash,
      ...(this.mustRefresh(record) && { refreshedBy: request.run.runId }),
    });
  }

  /** Gives false if the step's time ran out first. */
  private async deliver(claim: Claim): Promise<boolean> {
    const { workspace, code, request } = this.context;
    const { runId } = request.run;
    const delivery = claim.record.pending as Delivery;
    const files = this.filesOf(claim.record);
    let { done } = delivery;

    for await (const batch of batchesOf(
      workspace.db,
      files,
      delivery,
      this.task.target.batchSize,
    )) {
      code.signal.throwIfAborted();
      if (done > delivery.done && Date.now() > this.endsAt) return false;
      // These are counted first, as `write` may change the arrays.
      const { upserts = 0, deletes = 0 } = workOf(claim.record, runId) ?? {};
      const report = {
        version: batch.version,
        upserts: upserts + batch.upserts.length,
        deletes: deletes + batch.deletes.length,
      };
      done += batch.upserts.length + batch.deletes.length;
      await this.declared.write(batch, this.contextOf(claim.record));
      // A function may answer the signal by simply returning, and that acknowledges nothing.
      code.signal.throwIfAborted();
      await claim.save({
        pending: { ...delivery, done },
        work: { runId, report },
        acknowledgedToken: claim.record.fencingToken,
      });
    }
    assert.equal(done, delivery.size, 'The stored changes are fewer than were recorded.');

    // The new token tells maintenance that no file of the old one is still to be recorded.
    await claim.save({
      acknowledged: { of: delivery.of, keys: delivery.keys },
      pending: undefined,
      fencingToken: nextToken(claim.record),
    });
    return true;
  }

  private contextOf({ pending, fencingToken, acknowledgedToken = 0 }: ExportRecord): ExportContext {
    const { columns, keys, done, deletes, bringsAllRows } = pending as Delivery;
    const { plan, code, workspace } = this.context;
    return {
      ...code,
      exportId: `${plan.name}.${plan.stage}.${nameOf(this.task.key)}`,
      fencingToken,
      acknowledgedToken,
      columns: columns.map((column) => ({
        name: column.name,
        type: declaredTypeOf(column),
        ...(isSensitive(workspace.withheld, column.name) && { sensitive: true }),
      })),
      key: keys.columns.map(({ name }) => name),
      buildsOnEarlierRows: !bringsAllRows || done > deletes,
    };
  }

  private filesOf(record: ExportRecord | undefined): DeliveryFiles {
    const { workspace, lake } = this.context;
    return new DeliveryFiles(workspace, lake, this.task.key, record?.fencingToken);
  }
}
