import { setTimeout as sleep } from 'node:timers/promises';
import { seededDraws } from './seeded-random.ts';

interface Paused {
  readonly resumed: Promise<void>;
  readonly resume: () => void;
}

// Between two invocations the interpreter sets at most a timer or two, each of no length.
const INTERPRETER_TIMER_ROUNDS = 3;

/**
 * Interleaves concurrent invocations in an order that a seed decides. Only one of them runs at any
 * moment. Before each of its writes the next one is drawn, so timing has no say in the order.
 */
export class Scheduler<Invocation> {
  private readonly paused = new Map<Invocation, Paused>();
  private readonly draw: (limit: number) => number;
  private running: Invocation | undefined;
  private isWaitingForArrivals = false;
  private readonly onIdle: (() => void)[] = [];

  constructor(seed: number) {
    this.draw = seededDraws(`interleaving ${seed}`);
  }

  /** Resolves when a new invocation may begin. */
  enter(invocation: Invocation): Promise<void> {
    const resumed = this.pause(invocation);
    if (!this.running) void this.runNextAfterArrivals();
    return resumed;
  }

  /** The invocation has answered, or its caller has given up on it. */
  leave(invocation: Invocation): void {
    if (this.running !== invocation) return;
    this.running = undefined;
    void this.runNextAfterArrivals();
  }

  /** Holds back the parallel calls of a paused invocation. */
  whilePaused(invocation: Invocation): Promise<void> | undefined {
    return this.paused.get(invocation)?.resumed;
  }

  /** Draws the invocation that goes on, which may be the same one, and resolves at this one's turn. */
  async yield(invocation: Invocation): Promise<void> {
    if (this.running !== invocation) return;
    const resumed = this.pause(invocation);
    this.runNext();
    await resumed;
  }

  /** For an invocation that stalls as its execution is stopped. The others stay paused for now. */
  suspend(): void {
    this.running = undefined;
    this.reportIdle();
  }

  /** Resolves once no invocation runs, or is about to. */
  async idle(): Promise<void> {
    if (this.running || this.isWaitingForArrivals)
      await new Promise<void>((resolve) => this.onIdle.push(resolve));
  }

  /** Lets every paused invocation run to its end. */
  drain(): Promise<void> {
    if (!this.running) void this.runNextAfterArrivals();
    return this.idle();
  }

  private pause(invocation: Invocation): Promise<void> {
    const { promise: resumed, resolve: resume } = Promise.withResolvers<void>();
    this.paused.set(invocation, { resumed, resume });
    return resumed;
  }

  /** The interpreter first starts all the invocations that it can, so each draw is from the same set. */
  private async runNextAfterArrivals(): Promise<void> {
    if (this.isWaitingForArrivals) return;
    this.isWaitingForArrivals = true;
    for (let round = 0; round < INTERPRETER_TIMER_ROUNDS; round++) await sleep(1);
    this.isWaitingForArrivals = false;
    this.runNext();
  }

  private runNext(): void {
    const next = this.paused.size > 0 ? [...this.paused][this.draw(this.paused.size)] : undefined;
    if (!next) {
      this.reportIdle();
      return;
    }
    const [invocation, { resume }] = next;
    this.paused.delete(invocation);
    this.running = invocation;
    resume();
  }

  private reportIdle(): void {
    for (const resolve of this.onIdle.splice(0)) resolve();
  }
}
