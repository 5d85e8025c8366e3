import pMap from 'p-map';
import { nativePolicyName } from '../../pipeline/backoff.ts';
import { fingerprint } from '../../pipeline/fingerprint.ts';
import { groupBy } from '../../pipeline/group-by.ts';
import type { NodeKey } from '../../pipeline/names.ts';
import type { Bindings } from '../../pipeline/params.ts';
import { bindParams, withParams } from '../../pipeline/params.ts';
import type { PlanWaveInput, WaveState, WorkItem } from '../../pipeline/payloads.ts';
import type { Plan, PlanNode } from '../../pipeline/plan.ts';
import { nodeOf, planNodes, predecessorsOf } from '../../pipeline/plan.ts';
import { isComplete, type SkipReason } from '../../pipeline/summary.ts';
import type { LeaseRecord } from '../ledger/lease.ts';
import type { Outcome, RosterEntry } from '../ledger/records.ts';
import { continueElsewhere } from './continuation.ts';
import { EVENTS, reserveEvents } from './history-budget.ts';
import { breakerCause, DEADLINE_CAUSE, recordSkip } from './outcomes.ts';
import { deadlineOf, leaseOf, type Pass, policyOf, timeoutMinutesOf } from './pass.ts';
import { PARALLEL_RECORDS, PassOutcomes } from './pass-outcomes.ts';
import { rosterOf } from './roster.ts';
import type { Services } from './services.ts';

// With names of the greatest length, this many items take a third of a state's 256 KiB.
const MAX_ITEMS = 200;
// The worker's own deadline comes first. This leaves it time to start, and to report.
const BACKSTOP_MARGIN_SECONDS = 60;

interface Planner {
  readonly plan: Plan;
  readonly pass: Pass;
  readonly outcomes: PassOutcomes;
  readonly selected: ReadonlySet<NodeKey>;
  readonly lease: LeaseRecord;
  readonly openedBy: readonly NodeKey[] | undefined;
  readonly bindings: Bindings;
}

interface Ready {
  readonly entity: PlanNode;
  readonly basis: string;
}

/** Settles the entities that need no attempt, and hands out the next ones that do. */
export async function planWave(
  services: Services,
  pass: Pass,
  input: PlanWaveInput,
): Promise<WaveState> {
  const { plan } = services;
  const [roster, lease, openedBy] = await Promise.all([
    currentRoster(plan, pass),
    leaseOf(services).read(),
    pass.breaker.openedBy(),
  ]);
  const outcomes = await PassOutcomes.open(pass, roster, input);
  const selected = new Set(roster.map(({ entity }) => entity));
  const planner = {
    plan,
    pass,
    outcomes,
    selected,
    lease,
    openedBy,
    bindings: bindParams(plan, pass.run.params),
  };

  await skipRemoved(planner);
  const next = await nextWave(planner);
  const planned = { runId: pass.run.runId, pass: pass.number };
  if (
    next.length > 0 &&
    !(await reserveEvents(services, pass, EVENTS.wave + next.length * EVENTS.item))
  )
    return {
      ...planned,
      workLeft: false,
      items: [],
      continuedIn: await continueElsewhere(services, pass, outcomes.progress([])),
    };

  const items = next.map((one) => toItem(services, planner, one));
  return {
    ...planned,
    workLeft: items.length > 0,
    items,
    progress: outcomes.progress(items.map(({ entity }) => entity)),
  };
}

async function skipRemoved({ plan, pass, outcomes, selected }: Planner): Promise<void> {
  for (const key of selected) {
    if (nodeOf(plan, key) || outcomes.has(key)) continue;
    const heir = planNodes(plan).find(({ renamedFrom }) => renamedFrom === key);
    const cause = heir ? `it is now ${heir.key}` : 'it is no longer in the pipeline';
    // The heir's counts will cover the whole run.
    outcomes.add(
      await recordSkip(
        pass,
        key,
        { reason: 'removed', cause },
        heir ? undefined : await outcomes.earlier(key),
      ),
    );
  }
}

/**
 * The earliest wave, with the entities that failed last time at its end. When those are enough to
 * open the breaker they wait for all other work, or they would starve the later waves for ever.
 */
async function nextWave(planner: Planner): Promise<Ready[]> {
  const { plan, pass, outcomes, selected, lease } = planner;
  const rank = new Map(lease.failing.map((key, index) => [key, index]));
  const rankOf = ({ key }: PlanNode): number => rank.get(key) ?? -1;
  const open = planNodes(plan).filter(({ key }) => selected.has(key) && !outcomes.has(key));
  const isDue = (node: PlanNode): boolean =>
    awaited(planner, node).every((key) => outcomes.has(key));
  const limit = pass.maxConsecutiveFailures;
  const endangered =
    limit > 0 && open.filter((node) => rankOf(node) >= 0 && isDue(node)).length >= limit;

  let putOff: Ready[] = [];
  // Wave by wave, so that a skip is carried all the way downstream.
  for (const wave of groupBy(open, (node) => node.wave).values()) {
    const due = wave.filter(isDue).sort((a, b) => rankOf(a) - rankOf(b));
    const ready: Ready[] = [];
    while (due.length > 0 && ready.length < MAX_ITEMS) {
      const judged = await pMap(
        due.splice(0, MAX_ITEMS - ready.length),
        (node) => skipOrReady(planner, node),
        { concurrency: PARALLEL_RECORDS },
      );
      ready.push(...judged.filter((one) => one !== undefined));
    }
    const chosen = endangered ? ready.filter(({ entity }) => rankOf(entity) < 0) : ready;
    if (chosen.length > 0) return chosen;
    if (putOff.length === 0) putOff = ready;
  }
  return putOff;
}

function awaited({ selected }: Planner, node: PlanNode): NodeKey[] {
  return predecessorsOf(node).filter((key) => selected.has(key));
}

async function skipOrReady(planner: Planner, entity: PlanNode): Promise<Ready | undefined> {
  const { pass, outcomes, bindings } = planner;
  const upstream = (await pMap(awaited(planner, entity), (key) => outcomes.of(key), {
    concurrency: PARALLEL_RECORDS,
  })) as Outcome[];
  const earlier = await outcomes.earlier(entity.key);
  const ready = { entity, basis: inputsHashOf(entity, bindings, upstream) };
  // One that left the Map for want of history is under way, and ends as any other does.
  const why = outcomes.wasHandedOut(entity.key)
    ? undefined
    : reasonToSkip(planner, ready, upstream, earlier);
  if (!why) return ready;
  outcomes.add(await recordSkip(pass, entity.key, why, earlier));
  return undefined;
}

function reasonToSkip(
  { pass, lease, openedBy }: Planner,
  { entity, basis }: Ready,
  upstream: readonly Outcome[],
  earlier: Outcome | undefined,
): { reason: SkipReason; cause: string } | undefined {
  if (!entity.enabled) return { reason: 'disabled', cause: 'it is declared with enabled: false' };
  const blocker =
    entity.onUpstreamFailure === 'skip' &&
    upstream.find((outcome) => outcome.entity !== entity.after && blocks(pass, outcome));
  if (blocker) return { reason: 'upstream', cause: upstreamCause(blocker) };
  // A task keeps records of its own, and may have been given more to do since.
  if (entity.kind === 'entity' && hasCheckpoint(pass, earlier, basis, lease.restoredAt))
    return { reason: 'checkpoint', cause: 'an earlier pass of this run finished it' };
  if (openedBy) return { reason: 'breaker', cause: breakerCause(openedBy) };
  return Date.now() >= deadlineOf(pass) ? { reason: 'deadline', cause: DEADLINE_CAUSE } : undefined;
}

/** A deployment in the middle of a pass can bring it new entities, or new names for old ones. */
async function currentRoster(plan: Plan, { records, number, run }: Pass): Promise<RosterEntry[]> {
  const stored = await records.roster(number);
  const listed = new Set(stored.map(({ entity }) => entity));
  const added = rosterOf(plan, run, stored).filter(({ entity }) => !listed.has(entity));
  if (added.length === 0) return stored;
  await records.createRoster(number, [...stored, ...added], stored.length);
  return records.roster(number);
}

function inputsHashOf(node: PlanNode, bindings: Bindings, upstream: readonly Outcome[]): string {
  return fingerprint([
    node.kind === 'entity' && withParams(node, bindings).definitionHash,
    upstream.map((o) => [o.entity, isComplete(o), o.dataVersion]),
  ]);
}

function blocks({ run }: Pass, upstream: Outcome): boolean {
  // What stopped the whole pass stops the dependant too, and is then given as its own reason.
  const passStopped = upstream.reason === 'breaker' || upstream.reason === 'deadline';
  if (isComplete(upstream) || (passStopped && upstream.status === 'skipped')) return false;
  // Validate mode carries on with the passing rows of an entity that missed its threshold.
  return !(run.mode === 'validate' && upstream.dataVersion);
}

/** Validate mode's tables last one pass, so there it has nothing to build on. */
function hasCheckpoint(
  { run }: Pass,
  earlier: Outcome | undefined,
  basis: string,
  restoredAt: string = '',
): boolean {
  return (
    run.mode !== 'validate' &&
    earlier !== undefined &&
    isComplete(earlier) &&
    earlier.basis === basis &&
    earlier.finishedAt > restoredAt
  );
}

function upstreamCause({ entity, status, cause }: Outcome): string {
  return status === 'failed' ? `${entity} failed` : (cause as string);
}

function toItem(
  { maxCallSeconds }: Services,
  { pass, outcomes }: Planner,
  { entity, basis }: Ready,
): WorkItem {
  const longestStep = Math.min(timeoutMinutesOf(pass, entity) * 60, maxCallSeconds);
  return {
    kind: entity.kind,
    runId: pass.run.runId,
    pass: pass.number,
    entity: entity.key,
    basis,
    // A retrier's waits are right only from the first attempt.
    policy:
      (outcomes.wasHandedOut(entity.key) ? undefined : nativePolicyName(policyOf(pass, entity))) ??
      'none',
    attempt: 1,
    timeoutSeconds: Math.ceil(longestStep) + BACKSTOP_MARGIN_SECONDS,
    next: 'more',
    waitSeconds: 0,
    credit: 0,
  };
}
