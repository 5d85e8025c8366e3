// Takes an entity through all that a step does before it reads a row, with the step's own code.

import { messageOf } from '../../../pipeline/error-record.ts';
import { isPermanent } from '../../../pipeline/errors.ts';
import type { EntityKey } from '../../../pipeline/names.ts';
import { withParams } from '../../../pipeline/params.ts';
import type { EntityPlan } from '../../../pipeline/plan.ts';
import { incrementalOf } from '../../../pipeline/traits.ts';
import { followRenames } from '../../lake/rename.ts';
import { Table } from '../../lake/table.ts';
import type { RunRecord } from '../../ledger/records.ts';
import { codeContext } from '../../sources/code-context.ts';
import { WriteAttempted } from '../../store/read-only.ts';
import { Erasures } from '../../write/erasures.ts';
import { readMaskKeys } from '../../write/masks.ts';
import type { Base } from '../../write/starting-content.ts';
import { beginLoad } from '../begin-load.ts';
import { decideLoad, type LoadFacts } from '../decide-load.ts';
import { requireDescribedColumnsStored } from '../describe-table.ts';
import { baseOf, type StepContext } from '../load.ts';
import { gatherFacts } from '../load-facts.ts';
import { type Rehearsal, storedInputs } from './rehearsal.ts';

/** An entity's next load. */
export interface ForeseenLoad {
  readonly context: StepContext;
  readonly base: Base;
  /** Set when a run would have nothing to do yet, so that the load waits for new input. */
  readonly waits: boolean;
}

const SILENT = { info: (): void => {}, warn: (): void => {} };

/** Throws what the step would. `earlier` has the loads of the entities that come before it. */
export async function foreseeLoad(
  rehearsal: Rehearsal,
  declared: EntityPlan,
  earlier: ReadonlyMap<EntityKey, ForeseenLoad>,
): Promise<ForeseenLoad> {
  const context = await withMaskKeys(rehearsal, await stepContext(rehearsal, declared));
  const facts = await factsOf(rehearsal, context);
  const now = decideLoad(facts);
  if (now.kind === 'refuse') throw now.error;

  const { source, upstream } = declared;
  const incremental = incrementalOf(declared);
  const inputWillLoad = (incremental ? [incremental] : upstream).some(
    (key) => 'reads' in source && earlier.get(key)?.waits === false,
  );
  const isIdle = now.kind === 'nothing to do';
  // An input that is replaced has its incremental dependants rebuilt, and they may then change shape.
  const input = incremental && earlier.get(incremental);
  const followsInput = input && (isIdle || !input.waits);
  if (isIdle && !inputWillLoad) requireDescribedColumnsStored(context);
  const next = decideLoad({
    ...facts,
    hasNew: true,
    inputIsGone: false,
    reasonToRebuild:
      facts.reasonToRebuild ??
      (followsInput && replacesRows(input) ? 'its input is replaced' : undefined),
  });
  if (next.kind === 'refuse') throw next.error;
  if (next.kind === 'nothing to do' || next.kind === 'superseded')
    return { context, base: { content: context.table.content }, waits: true };
  const load = await beginLoad(context, next, undefined);
  return { context, base: baseOf(context, load), waits: isIdle && !inputWillLoad };
}

export function replacesRows({ context: { table }, base }: ForeseenLoad): boolean {
  return table.content !== undefined && base.content === undefined;
}

/** The context that a step of the entity would have, over its stored table. */
export async function stepContext(
  rehearsal: Rehearsal,
  declared: EntityPlan,
): Promise<StepContext> {
  const { parts, world, controls, workspace, options, asOf } = rehearsal;
  const { plan } = world;
  const run: RunRecord = {
    runId: 'check',
    pipeline: plan.name,
    stage: plan.stage,
    mode: options.fullRefresh?.includes(declared.key) ? 'full-refresh' : 'incremental',
    startedAt: asOf,
    asOf,
  };
  const request = {
    entity: declared.key,
    run,
    pass: 1,
    attempt: 1,
    options: { force: options.force },
  };
  const bound = withParams(declared, options.bindings);
  const table = await tableAfterRenames(rehearsal, bound);
  // A step would first stamp the table with the hash that it has since its inputs were renamed.
  const stamped = bound.formerHashes?.find((hash) => hash === table.content?.definitionHash);
  const forSource = {
    ...SILENT,
    entity: { ...bound, definitionHash: stamped ?? bound.definitionHash },
    run,
    asOf,
    table,
    realTable: table,
    workspace,
    inputs: storedInputs(rehearsal, bound),
    code: codeContext(request, world, controls, asOf),
    world,
  };
  const erasures = new Erasures({ ...forSource, lake: world.lake });
  return { ...forSource, request, erasures, source: await parts.sourceOf(forSource) };
}

/** A rename is refused before its first write, so one that gets that far is one that a run allows. */
async function tableAfterRenames(
  { world, tableOf }: Rehearsal,
  entity: EntityPlan,
): Promise<Table> {
  const current = await tableOf(entity.key);
  const own = current.key === entity.key ? current : await Table.open(world.lake, entity.key);
  try {
    await followRenames(world.lake, entity, own, SILENT);
  } catch (error) {
    if (!(error instanceof WriteAttempted)) throw error;
  }
  return current;
}

/** Whoever checks a pipeline need not have its secrets. */
async function withMaskKeys({ warn }: Rehearsal, context: StepContext): Promise<StepContext> {
  const { entity, workspace, code } = context;
  try {
    return { ...context, masks: await readMaskKeys(entity, workspace, code) };
  } catch (error) {
    warn(`${entity.key}: the key of its masks could not be checked: ${messageOf(error)}`);
    return context;
  }
}

/** Whoever may read the tables need not be allowed to list the landing area. */
async function factsOf({ warn }: Rehearsal, context: StepContext): Promise<LoadFacts> {
  const { entity, run, table } = context;
  try {
    return await gatherFacts(context, undefined);
  } catch (error) {
    if (isPermanent(error)) throw error;
    warn(
      `${entity.key}: it was checked as if it had new input, as its source could not be asked: ${messageOf(error)}`,
    );
    return { entity, run, now: Date.now(), published: table.content, hasNew: true };
  }
}
