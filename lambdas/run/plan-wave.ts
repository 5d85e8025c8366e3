import pMap from 'p-map';
import { nativePolicyName } from '../../pipeline/backoff.ts';
import type { NodeKey } from '../../pipeline/names.ts';
import type { Bindings } from '../../pipeline/params.ts';
import { bindParams } from '../../pipeline/params.ts';
import type { PlanWaveInput, WaveState, WorkItem } from '../../pipeline/payloads.ts';
import type { Plan, PlanNode } from '../../pipeline/plan.ts';
import { nodeOf, planNodes } from '../../pipeline/plan.ts';
import type { LeaseRecord } from '../ledger/lease.ts';
import type { Outcome, RosterEntry } from '../ledger/records.ts';
import { chooseWave, selectedPredecessors } from './choose-wave.ts';
import { continueElsewhere } from './continuation.ts';
import { EVENTS, reserveEvents } from './history-budget.ts';
import { IdleEntities } from './idle-entities.ts';
import { recordSkip } from './outcomes.ts';
import { deadlineOf, leaseOf, type Pass, policyOf, timeoutMinutesOf } from './pass.ts';
import { PARALLEL_RECORDS, PassOutcomes } from './pass-outcomes.ts';
import { rosterOf } from './roster.ts';
import type { Services } from './services.ts';
import { inputsHashOf, reasonToSkip } from './skip-reason.ts';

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
  readonly idle: IdleEntities;
}

interface Ready {
  readonly entity: PlanNode;
  readonly inputsHash: string;
}

/** Settles the entities that need no worker, and hands out the next ones that do. */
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
  const bindings = bindParams(plan, pass.run.params);
  const planner = {
    plan,
    pass,
    outcomes,
    selected,
    lease,
    openedBy,
    bindings,
    idle: new IdleEntities(services, pass, bindings),
  };

  await skipRemoved(planner);
  const next = await chooseWave(
    {
      nodes: planNodes(plan),
      selected,
      isSettled: (key) => outcomes.has(key),
      failing: lease.failing,
      maxConsecutiveFailures: pass.maxConsecutiveFailures,
    },
    (node) => settleOrReady(planner, node),
  );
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
    const successor = planNodes(plan).find(({ renamedFrom }) => renamedFrom === key);
    const cause = successor ? `it is now ${successor.key}` : 'it is no longer in the pipeline';
    // A renamed entity reports the counts of the whole run under its new name.
    outcomes.add(
      await recordSkip(
        pass,
        key,
        { reason: 'removed', cause },
        successor ? undefined : await outcomes.earlier(key),
      ),
    );
  }
}

async function settleOrReady(
  { pass, outcomes, selected, lease, openedBy, bindings, idle }: Planner,
  entity: PlanNode,
): Promise<Ready | undefined> {
  const upstream = (await pMap(selectedPredecessors(entity, selected), (key) => outcomes.of(key), {
    concurrency: PARALLEL_RECORDS,
  })) as Outcome[];
  const earlier = await outcomes.earlier(entity.key);
  const inputsHash = inputsHashOf(entity, bindings, upstream);
  // An entity that left the Map because the execution's history was full has begun, so it goes on.
  if (outcomes.wasHandedOut(entity.key)) return { entity, inputsHash };

  const why = reasonToSkip(entity, {
    mode: pass.run.mode,
    upstream,
    earlier,
    inputsHash,
    restoredAt: lease.restoredAt,
    breakerOpenedBy: openedBy,
    isPastDeadline: Date.now() >= deadlineOf(pass),
  });
  const outcome = why
    ? await recordSkip(pass, entity.key, why, earlier)
    : await idle.settle(entity, upstream, inputsHash);
  if (!outcome) return { entity, inputsHash };
  outcomes.add(outcome);
  return undefined;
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

function toItem(
  { maxCallSeconds }: Services,
  { pass, outcomes }: Planner,
  { entity, inputsHash }: Ready,
): WorkItem {
  const longestStep = Math.min(timeoutMinutesOf(pass, entity) * 60, maxCallSeconds);
  return {
    kind: entity.kind,
    runId: pass.run.runId,
    pass: pass.number,
    entity: entity.key,
    basis: inputsHash,
    // A retrier's waits fit the policy only if it counts from the first attempt.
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
