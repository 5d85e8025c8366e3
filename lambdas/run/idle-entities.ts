// Finds the derived entities that have nothing to do, so that no worker is called to say so.
// It knows only the plain case. Whatever a worker might commit, refuse or warn of is left to one.

import { isDeepStrictEqual } from 'node:util';
import { deferredTo } from '../../pipeline/deferral.ts';
import { messageOf } from '../../pipeline/error-record.ts';
import { maskedColumnsOf } from '../../pipeline/masks.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import { type Bindings, withParams } from '../../pipeline/params.ts';
import { clockValueOf, type EntityPlan, type PlanNode } from '../../pipeline/plan.ts';
import { isBackfill } from '../../pipeline/run-options.ts';
import { incrementalOf, readsOf, sourceTraits } from '../../pipeline/traits.ts';
import { basisOfDescriptions, describingInputs, isDescribedBy } from '../lake/descriptions.ts';
import { loadReport, receiptOf } from '../lake/receipts.ts';
import { followsMarks, inputsBasis } from '../lake/sensitivity.ts';
import { readTableHead, type TableHead } from '../lake/table-head.ts';
import {
  type Described,
  followsOnly,
  type Position,
  type Progress,
  type Sensitivity,
} from '../lake/table-state.ts';
import type { LoadReport, Outcome } from '../ledger/records.ts';
import { recordIdle } from './outcomes.ts';
import type { Pass } from './pass.ts';
import type { Services } from './services.ts';

// After this share of a call's time, the remaining entities go to workers unexamined.
const SHARE_OF_CALL = 1 / 3;

/** The little that is kept of each table that has been looked at. */
interface InputHead {
  readonly position?: Position;
  readonly described?: Described;
  readonly sensitive?: Sensitivity;
}

/** Lasts for one call of PlanWave, in which no table of a settled entity is written by the run. */
export class IdleEntities {
  private readonly heads = new Map<EntityKey, Promise<InputHead | undefined>>();
  private readonly looksUntil: number;
  private streakEnded: Promise<void> | undefined;

  constructor(
    private readonly services: Services,
    private readonly pass: Pass,
    private readonly bindings: Bindings,
  ) {
    this.looksUntil = Date.now() + services.maxCallSeconds * 1000 * SHARE_OF_CALL;
  }

  /** Records the outcome that a worker would give an idle entity. Undefined if a worker must look. */
  async settle(
    node: PlanNode,
    upstream: readonly Outcome[],
    inputsHash: string,
  ): Promise<Outcome | undefined> {
    if (node.kind !== 'entity' || !this.isWorthALook(node, upstream)) return undefined;
    const startedAt = new Date().toISOString();
    const report = await this.reportIfIdle(withParams(node, this.bindings)).catch(
      (error: unknown) => {
        // One table out of reach must not stop the others. The worker has the entity's retries.
        const message = `could not check for changes before its attempt: ${messageOf(error)}`;
        this.pass.log({ level: 'info', entity: node.key, message });
      },
    );
    if (!report) return undefined;

    // No failure is counted during this call, so one success ends the breaker's streak for all.
    this.streakEnded ??= this.pass.breaker.countSuccess(node.key);
    await this.streakEnded;
    return recordIdle(this.pass, node, { ...report, startedAt, basis: inputsHash });
  }

  private isWorthALook(entity: EntityPlan, upstream: readonly Outcome[]): boolean {
    const { run, options } = this.pass;
    const isOrdinaryRun = run.mode === 'incremental' && !isBackfill(run) && !deferredTo(run);
    // A placed entity waits for its engine even when it is idle, and its summary names that engine.
    const isOnEngine = entity.placement !== undefined && !options.ignoreLabels;
    const inputWasWritten = upstream.some(({ counts }) => counts.rowsWritten > 0);
    return (
      isOrdinaryRun &&
      sourceTraits(entity.source).derived &&
      !isOnEngine &&
      // Only a worker may read the key, which can have changed.
      maskedColumnsOf(entity).length === 0 &&
      !options.erasure?.rebuild.includes(entity.key) &&
      !inputWasWritten &&
      Date.now() < this.looksUntil
    );
  }

  private async reportIfIdle(entity: EntityPlan): Promise<LoadReport | undefined> {
    const { run } = this.pass;
    const table = await readTableHead(this.services.lake, entity.key);
    const content = table?.state.content;
    if (!table || !content || isUnsettled(entity, table)) return undefined;
    if (!followsOnly(entity, content)) return undefined;
    if (content.progress.borrowed || content.progress.givenRows) return undefined;

    const clock = clockValueOf(entity, run.asOf);
    if (clock !== content.progress.clock || (clock && content.asOf > run.asOf)) return undefined;
    if (!(await this.hasReadAll(entity, content.progress))) return undefined;
    if (!(await this.hasItsDescriptions(entity, table))) return undefined;
    if (!(await this.hasItsSensitivity(entity, table))) return undefined;
    // What this run has loaded is reported from its receipt, which a worker may have to fix.
    if (await receiptOf(table, run)) return undefined;

    this.heads.set(entity.key, Promise.resolve(inputHeadOf(table)));
    return loadReport(table, undefined);
  }

  /** An incremental entity has work when that one input has moved, and any other when any has. */
  private async hasReadAll(
    { upstream, source }: EntityPlan,
    { positions: read = {} }: Progress,
  ): Promise<boolean> {
    const present: Partial<Record<EntityKey, Position>> = {};
    for (const key of upstream) {
      present[key] = (await this.headOfInput(key))?.position;
      if (!present[key]) return false;
    }
    const incremental = incrementalOf({ source });
    return incremental
      ? isDeepStrictEqual(read[incremental], present[incremental])
      : isDeepStrictEqual(read, present);
  }

  private async hasItsDescriptions(entity: EntityPlan, { state }: TableHead): Promise<boolean> {
    const inputs = await Promise.all(describingInputs(entity).map((key) => this.headOfInput(key)));
    return isDescribedBy(state, basisOfDescriptions(this.services.plan, entity, inputs));
  }

  private async hasItsSensitivity(entity: EntityPlan, { state }: TableHead): Promise<boolean> {
    const inputs = await Promise.all(readsOf(entity).map((key) => this.headOfInput(key)));
    return (
      followsMarks(this.services.plan, entity.key, state) &&
      state.sensitive?.inputs === inputsBasis(inputs)
    );
  }

  private headOfInput(key: EntityKey): Promise<InputHead | undefined> {
    const head = this.heads.get(key) ?? readTableHead(this.services.lake, key).then(inputHeadOf);
    this.heads.set(key, head);
    return head;
  }
}

function inputHeadOf(table: TableHead | undefined): InputHead | undefined {
  if (!table || table.state.movedTo || table.state.content?.progress.borrowed) return undefined;
  const { described, sensitive } = table.state;
  return { position: table.position, described, sensitive };
}

/** Whether a migration, a rename, a draft or another tool's change awaits a worker. */
function isUnsettled(
  { renamedFrom }: EntityPlan,
  { store, state, changedExternally }: TableHead,
): boolean {
  const isRenaming = renamedFrom !== undefined && state.inherited?.from !== renamedFrom;
  return (
    store.format === 1 ||
    isRenaming ||
    state.movedTo !== undefined ||
    state.draft !== undefined ||
    changedExternally
  );
}
