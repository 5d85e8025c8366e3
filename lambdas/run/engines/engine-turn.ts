import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../pipeline/error-record.ts';
import type { Log } from '../../../pipeline/log.ts';
import { entityOf } from '../../../pipeline/plan.ts';
import { RunRecords } from '../../ledger/run-records.ts';
import type { StepRequest } from '../../protocol/step.ts';
import { cancelAttempt } from '../cancel.ts';
import { unconfirmed } from '../conclude-attempt.ts';
import { type Executions, livePass, type WorkerServices } from '../services.ts';
import { type Assignment, EngineRegistry } from './engine-registry.ts';
import { type PlacedEntity, place } from './placement.ts';
import { endTurn, fenceAttempt, type TurnResult, turnOutcomesOf } from './turn-outcomes.ts';

export type EngineServices = Omit<WorkerServices, 'maxCallSeconds' | 'executions'> & {
  readonly executions: Executions;
};

/** Why an engine stops work that has not ended. */
export type Interruption = 'handed over' | 'taken away' | 'aborted';

const RETRY_MS = 1000;
const REPORTING_TRIES = 600;
// A container is killed two minutes after its SIGTERM, and the machine finds a lost engine by itself.
const LEAVING_TRIES = 10;

/** An engine's work on one assignment: every step of the attempt, and then its report. */
export class EngineTurn {
  readonly ended: Promise<void>;
  private readonly interrupted = new AbortController();
  private readonly registry: EngineRegistry;
  private readonly log: Log;

  constructor(
    private readonly services: EngineServices,
    readonly assignment: Assignment,
  ) {
    this.registry = new EngineRegistry(services.ledger);
    this.log = (entry) =>
      services.log({ ...entry, runId: assignment.runId, entity: assignment.entity });
    this.ended = this.play().catch((error: unknown) =>
      this.log({
        level: 'error',
        message: `engine ${assignment.engine} could not report: ${messageOf(error)}`,
      }),
    );
  }

  interrupt(why: Interruption): void {
    this.interrupted.abort(why);
  }

  async checkRun(): Promise<void> {
    const { ledger, executions } = this.services;
    const live = await livePass(new RunRecords(ledger, this.assignment.runId), executions);
    if (live?.number !== this.assignment.pass) this.interrupt('aborted');
  }

  private async play(): Promise<void> {
    const { services, assignment, registry } = this;
    const { runId, pass, entity, attempt, turn, deadline } = assignment;
    const request = await this.withRetries(async (): Promise<StepRequest | undefined> => {
      const records = new RunRecords(services.ledger, runId);
      const outcomes = await turnOutcomesOf(services.ledger, assignment);
      if (outcomes.some((outcome) => outcome.attempt === attempt && outcome.turn === turn))
        return undefined;
      const { options = {} } = (await records.passes()).find(({ number }) => number === pass) ?? {};
      return { entity, run: await records.run(), pass, attempt, options, turn, deadline };
    });
    if (!request) return registry.remove(assignment);

    const how = await this.work(request);
    if (how === 'taken away')
      return this.log({
        level: 'warn',
        message: `engine ${assignment.engine} stopped: the work is no longer its own`,
      });
    if (how === 'aborted') {
      this.log({ level: 'warn', message: `engine ${assignment.engine} stopped, as the run has` });
      await cancelAttempt(services, request, 'its run was stopped', this.log);
      return this.withRetries(() => registry.remove(assignment));
    }
    await this.withRetries(() => this.report(request, how));
  }

  private async work(request: StepRequest): Promise<TurnResult | Interruption> {
    const { signal } = this.interrupted;
    try {
      while (!signal.aborted) {
        const worker = await this.services.acquireWorker();
        const result = await worker.run(request, {
          deadline: request.deadline ?? Infinity,
          log: this.log,
          signal,
        });
        if (!signal.aborted && (result === 'timed out' || result.outcome !== 'more')) return result;
      }
      return signal.reason as Interruption;
    } catch (error) {
      return unconfirmed(error);
    }
  }

  private async report(request: StepRequest, how: TurnResult): Promise<void> {
    const { services, assignment, registry } = this;
    const outcome = await endTurn(services.ledger, assignment, how);
    await registry.remove(assignment);
    if (outcome.how === 'lost')
      return this.log({
        level: 'warn',
        message: `engine ${assignment.engine} was taken for lost, and its report is dropped`,
      });
    if (outcome.how === 'timed out')
      return cancelAttempt(services, request, 'its attempt ran out of time', this.log);
    if (outcome.how !== 'handed over') return;

    // The state machine would place the next turn too, but it may not check again for minutes.
    await fenceAttempt(services, request.run, assignment);
    const { engine, ...turn } = assignment;
    const next = await place(
      registry,
      services.plan,
      entityOf(services.plan, turn.entity) as PlacedEntity,
      { ...turn, turn: turn.turn + 1 },
    );
    this.log({
      level: 'info',
      message: `engine ${engine} is shutting down, and handed over${'engine' in next ? ` to ${next.engine}` : ''}`,
    });
  }

  /** Retries a call to the ledger, so that a short outage does not waste a long attempt. */
  private async withRetries<Result>(call: () => Promise<Result>): Promise<Result> {
    for (let tries = 1; ; tries++) {
      try {
        return await call();
      } catch (error) {
        if (tries >= (this.interrupted.signal.aborted ? LEAVING_TRIES : REPORTING_TRIES))
          throw error;
        await sleep(RETRY_MS);
      }
    }
  }
}
