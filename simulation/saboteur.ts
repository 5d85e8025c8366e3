import type { Fault, FaultKind } from './faults.ts';
import type { Guard } from './guards.ts';
import type { Scheduler } from './scheduler.ts';

/** A Lambda's invocation, or the worker process inside one. */
export interface Actor {
  readonly parent?: Actor;
  dead?: boolean;
  /** Reports a timeout to the actor's caller, while the actor itself goes on. */
  giveUp(): void;
  /** Delivers its invocation again. */
  duplicate(): Promise<unknown>;
}

/** Other work that a fault can run while an actor is paused. No fault strikes this work. */
export interface Interludes {
  overlap(): Promise<void>;
  maintain(): Promise<void>;
  stopExecution(): void;
}

interface Stalled {
  readonly until: 'commit' | 'recovery';
  readonly actor: Actor;
  readonly wake: () => void;
}

const THROTTLED_CALLS = 3;

/** Counts a run's writes, and lets each fault strike at its own. */
export class Saboteur {
  readonly writes: string[] = [];
  /** Each fault that has struck, in words. */
  readonly struck: string[] = [];
  private readonly underWay = new Map<Actor, Promise<unknown>>();
  private readonly stalled = new Set<Stalled>();
  private readonly still = new Map<Actor, Promise<void>>();
  private throttledCalls = 0;
  private calm = 0;

  constructor(
    private faults: readonly Fault[],
    private readonly interludes: Interludes,
    /** Absent when entities run one after another. */
    private readonly scheduler?: Scheduler<Actor>,
  ) {}

  guard(actor: Actor): Guard {
    return {
      read: async (call) => {
        await this.awaitTurn(actor);
        this.admit(actor);
        return call();
      },
      write: (label, call, resent) => this.write(actor, label, call, resent),
    };
  }

  /** Runs an invocation in turns with the others. One that belongs to an interlude runs at once. */
  async schedule<Result>(lambda: Actor, invoke: () => Promise<Result>): Promise<Result> {
    if (this.calm === 0) await this.scheduler?.enter(lambda);
    return invoke().finally(() => this.scheduler?.leave(lambda));
  }

  /** Notes an actor's work, which may go on after everyone has given up on it. */
  track<Result>(actor: Actor, work: Promise<Result>): Promise<Result> {
    this.underWay.set(
      actor,
      work.catch(() => {}),
    );
    return work;
  }

  lift(): void {
    this.faults = [];
    this.throttledCalls = 0;
  }

  /** Lets stalled actors go on, one at a time, each to its end. */
  async wake(until?: Stalled['until']): Promise<void> {
    // A commit during an interlude is not by the stalled attempt's successor, so it wakes nobody.
    if (this.calm > 0) return;
    for (const stalled of this.stalled) {
      if (until && stalled.until !== until) continue;
      this.stalled.delete(stalled);
      const { actor } = stalled;
      const ending = (stalled.until === 'recovery' && actor.parent) || actor;
      stalled.wake();
      await this.calmly(() => this.underWay.get(ending));
    }
  }

  private async write<Result>(
    actor: Actor,
    label: string,
    call: () => Promise<Result>,
    resent = false,
  ): Promise<Result> {
    // A stalled process makes none of its parallel writes either.
    await this.still.get(actor);
    await this.awaitTurn(actor);
    if (this.calm === 0 && !this.still.has(actor))
      await this.scheduler?.yield(actor.parent ?? actor);
    this.admit(actor);
    if (this.calm > 0) return call();
    const index = this.writes.push(label) - 1;
    const fault = this.faults.find(({ write }) => write === index);
    const moment = fault && momentOf(fault);
    if (fault) this.struck.push(`${fault.kind} ${moment} ${label}`);

    if (fault && moment === 'before') await this.strike(fault.kind, actor);
    const result = await call();
    if (fault && moment === 'after') await this.strike(fault.kind, actor);
    return fault?.kind === 'resend' && resent ? call() : result;
  }

  /** An actor that has stalled takes no more turns: it runs only when `wake` lets it. */
  private async awaitTurn(actor: Actor): Promise<void> {
    if (!this.still.has(actor)) await this.scheduler?.whilePaused(actor.parent ?? actor);
  }

  private async strike(kind: FaultKind, actor: Actor): Promise<void> {
    switch (kind) {
      case 'crash':
        (actor.parent ?? actor).dead = true;
        break;
      case 'worker crash':
        actor.dead = true;
        break;
      case 'lost reply':
        throw Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
      case 'resend':
        break;
      case 'throttle':
        this.throttledCalls = THROTTLED_CALLS;
        break;
      case 'duplicate':
        await this.calmly(() => actor.duplicate());
        break;
      case 'overlap':
        await this.calmly(() => this.interludes.overlap());
        break;
      case 'maintenance':
        await this.calmly(() => this.interludes.maintain());
        break;
      case 'stall':
        await this.stall(actor, 'commit', () => actor.giveUp());
        break;
      case 'stop':
        await this.stall(actor, 'recovery', () => {
          this.scheduler?.suspend();
          this.interludes.stopExecution();
        });
        break;
    }
    this.admit(actor);
  }

  private stall(actor: Actor, until: Stalled['until'], meanwhile: () => void): Promise<void> {
    const woken = new Promise<void>((wake) => this.stalled.add({ until, actor, wake }));
    this.still.set(actor, woken);
    meanwhile();
    return woken;
  }

  private admit(actor: Actor): void {
    if (actor.dead || actor.parent?.dead) throw new Error('The process is dead.');
    if (this.calm > 0 || this.throttledCalls === 0) return;
    this.throttledCalls--;
    throw Object.assign(new Error('Please reduce your request rate.'), { name: 'SlowDown' });
  }

  private async calmly(work: () => Promise<unknown> | undefined): Promise<void> {
    this.calm++;
    try {
      await work();
    } finally {
      this.calm--;
    }
  }
}

function momentOf({ kind, moment }: Fault): Fault['moment'] {
  if (kind === 'lost reply' || kind === 'resend') return 'after';
  return kind === 'throttle' ? 'before' : moment;
}
