import { nativePolicyName } from '../../pipeline/backoff.ts';
import { fingerprint } from '../../pipeline/fingerprint.ts';
import type { NodeKey } from '../../pipeline/names.ts';
import type { Bindings } from '../../pipeline/params.ts';
import { bindParams, withParams } from '../../pipeline/params.ts';
import type { WaveState, WorkItem } from '../../pipeline/payloads.ts';
import type { Plan, PlanNode } from '../../pipeline/plan.ts';
import { planNodes } from '../../pipeline/plan.ts';
import { isComplete, type SkipReason } from '../../pipeline/summary.ts';
import type { Outcome, RosterEntry } from '../ledger/records.ts';
import { breakerCause, DEADLINE_CAUSE, recordSkip } from './outcomes.ts';
import { deadlineOf, leaseOf, type Pass, policyOf, timeoutMinutesOf } from './pass.ts';
import { rosterOf } from './roster.ts';
import type { Services } from './services.ts';

// With names of the greatest length, this many items take a third of a state's 256 KiB.
const MAX_ITEMS = 200;
// The worker's own deadline comes first. This leaves it time to start, and to report.
const BACKSTOP_MARGIN_SECONDS = 60;

interface Ready {
  readonly entity: PlanNode;
  readonly basis: string;
}

/** Settles the entities that need no attempt, and hands out the next ones that do. */
export async function planWave(services: Services, pass: Pass): Promise<WaveState> {
  const { book } = pass;
  const { plan } = services;
  const nodes = planNodes(plan);
  const bindings = bindParams(plan, pass.run.params);
  const [roster, lease, outcomes, openedBy] = await Promise.all([
    currentRoster(plan, pass),
    leaseOf(services).read(),
    book.outcomes(),
    pass.breaker.openedBy(),
  ]);
  const settled = new Map(outcomes.filter((o) => o.pass === pass.number).map((o) => [o.entity, o]));
  const earlier = new Map(
    outcomes.filter((o) => o.pass < pass.number && o.attempts > 0).map((o) => [o.entity, o]),
  );
  const selected = new Set(roster.map(({ entity }) => entity));
  const skip = async (key: NodeKey, reason: SkipReason, cause: string): Promise<void> => {
    settled.set(key, await recordSkip(pass, key, { reason, cause }, earlier.get(key)));
  };

  const declared = new Set(nodes.map(({ key }) => key));
  for (const key of selected) {
    if (declared.has(key) || settled.has(key)) continue;
    const heir = nodes.find(({ renamedFrom }) => renamedFrom === key);
    // The heir's counts will cover the whole run.
    if (heir) earlier.delete(key);
    await skip(key, 'removed', heir ? `it is now ${heir.key}` : 'it is no longer in the pipeline');
  }

  const ready: Ready[] = [];
  // The plan is in dependency order, so one sweep carries a skip all the way downstream.
  for (const entity of nodes) {
    const upstream = [...entity.upstream, ...(entity.after ? [entity.after] : [])]
      .filter((key) => selected.has(key))
      .map((key) => settled.get(key));
    if (!selected.has(entity.key) || settled.has(entity.key) || upstream.includes(undefined))
      continue;

    const basis = basisOf(entity, bindings, upstream as Outcome[]);
    const blocker =
      entity.onUpstreamFailure === 'skip'
        ? (upstream as Outcome[]).find((o) => o.entity !== entity.after && blocks(pass, o))
        : undefined;
    if (!entity.enabled) await skip(entity.key, 'disabled', 'it is declared with enabled: false');
    else if (blocker) await skip(entity.key, 'upstream', upstreamCause(blocker));
    // A task keeps records of its own, and may have been given more to do since.
    else if (
      entity.kind === 'entity' &&
      hasCheckpoint(pass, earlier.get(entity.key), basis, lease.restoredAt)
    )
      await skip(entity.key, 'checkpoint', 'an earlier pass of this run finished it');
    else if (openedBy) await skip(entity.key, 'breaker', breakerCause(openedBy));
    else if (Date.now() >= deadlineOf(pass)) await skip(entity.key, 'deadline', DEADLINE_CAUSE);
    else ready.push({ entity, basis });
  }

  const next = nextWave(ready, lease.failing, pass.maxConsecutiveFailures);
  const items = next.slice(0, MAX_ITEMS).map((one) => toItem(services, pass, one));
  return { runId: book.runId, pass: pass.number, workLeft: items.length > 0, items };
}

/** A deployment in the middle of a pass can bring it new entities, or new names for old ones. */
async function currentRoster(plan: Plan, { book, number, run }: Pass): Promise<RosterEntry[]> {
  const stored = await book.roster(number);
  const listed = new Set(stored.map(({ entity }) => entity));
  const added = rosterOf(plan, run, stored).filter(({ entity }) => !listed.has(entity));
  if (added.length === 0) return stored;
  await book.createRoster(number, [...stored, ...added], stored.length);
  return book.roster(number);
}

function basisOf(node: PlanNode, bindings: Bindings, upstream: readonly Outcome[]): string {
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

/**
 * The earliest wave, with the entities that failed last time at its end. When those are enough to
 * open the breaker they wait for all other work, or they would starve the later waves for ever.
 */
function nextWave(
  ready: readonly Ready[],
  failing: readonly NodeKey[],
  breakerLimit: number,
): Ready[] {
  const rank = new Map(failing.map((key, index) => [key, index]));
  const rankOf = ({ entity }: Ready): number => rank.get(entity.key) ?? -1;
  const healthy = ready.filter((one) => rankOf(one) < 0);
  const endangered = breakerLimit > 0 && ready.length - healthy.length >= breakerLimit;
  const candidates = endangered && healthy.length > 0 ? healthy : ready;
  const wave = candidates[0]?.entity.wave;
  return candidates
    .filter(({ entity }) => entity.wave === wave)
    .sort((a, b) => rankOf(a) - rankOf(b));
}

function toItem({ maxCallSeconds }: Services, pass: Pass, { entity, basis }: Ready): WorkItem {
  const longestStep = Math.min(timeoutMinutesOf(pass, entity) * 60, maxCallSeconds);
  return {
    kind: entity.kind,
    runId: pass.run.runId,
    pass: pass.number,
    entity: entity.key,
    basis,
    policy: nativePolicyName(policyOf(pass, entity)) ?? 'none',
    attempt: 1,
    timeoutSeconds: Math.ceil(longestStep) + BACKSTOP_MARGIN_SECONDS,
    next: 'more',
    waitSeconds: 0,
  };
}
