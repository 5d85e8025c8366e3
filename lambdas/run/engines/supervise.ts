import { EngineLostError, FailoverExhaustedError } from '../../../pipeline/errors.ts';
import { count } from '../../../pipeline/text.ts';
import { concludeAttempt, timedOut, unconfirmed } from '../conclude-attempt.ts';
import type { EntityAttempts, Next } from '../entity-attempts.ts';
import { attemptDeadline, type Pass } from '../pass.ts';
import type { Services } from '../services.ts';
import { type Assignment, EngineRegistry, nameOfTurn, type Turn } from './engine-registry.ts';
import { type PlacedEntity, place } from './placement.ts';
import { endTurn, fenceAttempt, type TurnOutcome, turnOutcomesOf } from './turn-outcomes.ts';

const LONGEST_POLL_SECONDS = 120;
// Each wait is this share of the time so far, so an end is noticed at most that much late.
const POLL_SHARE = 0.25;

export async function superviseEntity(
  services: Services,
  pass: Pass,
  attempts: EntityAttempts,
  entity: PlacedEntity,
): Promise<Next> {
  const { ledger, plan } = services;
  const { lostAfterSeconds, failovers: allowed } = entity.placement;
  const registry = new EngineRegistry(ledger);
  const startedAt = await attempts.begin();
  const deadline = attemptDeadline(pass, entity, startedAt);
  const attempt = {
    runId: pass.run.runId,
    pass: pass.number,
    entity: entity.key,
    attempt: attempts.current,
    deadline: Number.isFinite(deadline) ? deadline : undefined,
  };

  for (;;) {
    // An engine writes its outcome before it removes its assignment. Reading in the opposite order
    // cannot miss both.
    const { assignments } = await registry.read();
    const outcomes = await turnOutcomesOf(ledger, attempt);
    const last = outcomes.findLast((outcome) => outcome.attempt === attempt.attempt);
    const losses = outcomes.filter(({ how }) => how === 'lost').length;
    const turn: Turn = { ...attempt, turn: last ? last.turn + 1 : 0 };
    const current = assignments.find((assignment) => nameOfTurn(assignment) === nameOfTurn(turn));

    if (last && !current) {
      const ended = { ...attempt, turn: last.turn };
      await registry.remove(ended);
      const result =
        resultOf(last, entity, losses) ?? (Date.now() >= deadline ? 'timed out' : undefined);
      attempts.engine = {
        id: last.engine,
        failovers: allowed === undefined ? 0 : losses - Number(last.how === 'lost'),
      };
      if (result)
        return concludeAttempt(
          attempts,
          result === 'timed out' ? timedOut(pass, entity, deadline) : result,
        );
      await fenceAttempt(services, pass.run, ended);
    }

    const placed = current ?? (await place(registry, plan, entity, turn));
    const isLate = Date.now() >= deadline;
    if ('why' in placed) {
      const waiting = `waiting for an engine: ${placed.why}`;
      if (isLate) return attempts.fail(timedOut(pass, entity, deadline, waiting), false);
      await attempts.note('warn', waiting);
    } else {
      const isLost = await hasFallenSilent(registry, placed, lostAfterSeconds);
      if (isLate || isLost) {
        const { how } = await endTurn(ledger, placed, isLate ? 'timed out' : 'lost');
        if (how === 'lost')
          attempts.log({ level: 'warn', message: lostText(placed.engine, lostAfterSeconds) });
        continue;
      }
      await attempts.note(
        'info',
        `running on engine ${placed.engine}${losses > 0 ? `, after ${count(losses, 'lost engine')}` : ''}`,
      );
    }
    return {
      attempt: attempt.attempt,
      waitSeconds: pollWaitSeconds(Date.now() - startedAt, deadline - Date.now(), lostAfterSeconds),
    };
  }
}

/**
 * Gives whole seconds, as a Wait state needs. The wait is short enough for a backup to reattach
 * after an engine is lost.
 */
export function pollWaitSeconds(
  elapsedMs: number,
  leftMs: number,
  lostAfterSeconds: number,
): number {
  const longest = Math.min(LONGEST_POLL_SECONDS, lostAfterSeconds / 2, leftMs / 1000);
  return Math.max(1, Math.ceil(Math.min((elapsedMs / 1000) * POLL_SHARE, longest)));
}

async function hasFallenSilent(
  registry: EngineRegistry,
  { engine }: Assignment,
  lostAfterSeconds: number,
): Promise<boolean> {
  const [heartbeat] = await registry.heartbeats([engine]);
  return Date.now() - (heartbeat?.at ?? 0) > lostAfterSeconds * 1000;
}

/** Undefined when the attempt goes on, on another engine. */
function resultOf(
  { how, engine }: TurnOutcome,
  { placement }: PlacedEntity,
  losses: number,
): Exclude<TurnOutcome['how'], 'lost' | 'handed over'> | undefined {
  if (how === 'handed over') return undefined;
  if (how !== 'lost') return how;
  const { failovers: allowed, lostAfterSeconds } = placement;
  const lost = lostText(engine, lostAfterSeconds);
  if (allowed === undefined)
    return unconfirmed(
      new EngineLostError(`The ${lost}.`, {
        suggestion: 'Give the entity failover to have a backup take over.',
      }),
    );
  if (allowed < 0 || losses <= allowed) return undefined;
  const error = new FailoverExhaustedError(
    `The ${lost}, and failover.retries of ${allowed} is used up.`,
    {
      suggestion:
        'Find out what ends the engines, such as this entity running them out of memory, and resume the run.',
    },
  );
  return { ...unconfirmed(error), permanent: true };
}

function lostText(engine: string, lostAfterSeconds: number): string {
  return `engine ${engine} sent no heartbeat for ${lostAfterSeconds} s, and is lost`;
}
