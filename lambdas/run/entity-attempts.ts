import { backoffSeconds, drawWaitSeconds, type RetryPolicy } from '../../pipeline/backoff.ts';
import { toErrorRecord } from '../../pipeline/error-record.ts';
import { RunTimeoutError } from '../../pipeline/errors.ts';
import { attemptFailed, attemptSucceeded, type Log } from '../../pipeline/log.ts';
import type { WorkItem } from '../../pipeline/payloads.ts';
import type { EntityPlan } from '../../pipeline/plan.ts';
import { requestedWaitSeconds } from '../../pipeline/retry-after.ts';
import { NO_ROWS } from '../../pipeline/summary.ts';
import { count } from '../../pipeline/text.ts';
import { abandon, loadReport, receiptOf, writerId } from '../lake/receipts.ts';
import { Table } from '../lake/table.ts';
import type { Receipt } from '../lake/table-state.ts';
import type { AttemptFailure, LoadReport, Outcome } from '../ledger/records.ts';
import { lakeToWrite } from '../step/lakes.ts';
import type { StepFailure } from '../step/step.ts';
import { breakerCause, DEADLINE_CAUSE } from './outcomes.ts';
import { deadlineOf, type Pass, policyOf } from './pass.ts';
import type { Services } from './services.ts';

/** What becomes of an entity: it is settled, or it has another attempt after a wait. */
export type Next = 'settled' | { readonly attempt: number; readonly waitSeconds: number };

/** Why a pass makes no further attempts. */
type Halt = { readonly reason: 'breaker' | 'deadline'; readonly cause: string };

/**
 * One entity's attempts in one pass. The ledger's count is the authority, as the machine's own
 * restarts on every step. Each method may be called again, or twice at once, to the same effect.
 */
export class EntityAttempts {
  readonly policy: RetryPolicy;
  readonly log: Log;

  private constructor(
    private readonly services: Services,
    private readonly pass: Pass,
    private readonly item: WorkItem,
    readonly entity: EntityPlan,
    readonly lastFailure: AttemptFailure | undefined,
  ) {
    this.policy = policyOf(pass, entity);
    this.log = (entry) => pass.log({ ...entry, entity: entity.key });
  }

  /** Undefined when the item is settled, or was planned for another pass or another pipeline. */
  static async open(
    services: Services,
    pass: Pass,
    item: WorkItem,
  ): Promise<EntityAttempts | undefined> {
    const entity = services.plan.entities.find(({ key }) => key === item.entity);
    if (!entity || item.pass !== pass.number) return undefined;
    const [outcome, failures] = await Promise.all([
      pass.book.outcome(pass.number, entity.key),
      pass.book.attemptFailures(pass.number, entity.key),
    ]);
    return outcome ? undefined : new EntityAttempts(services, pass, item, entity, failures.at(-1));
  }

  get current(): number {
    return (this.lastFailure?.attempt ?? 0) + 1;
  }

  async hasBegun(): Promise<boolean> {
    return (
      (await this.pass.book.attemptStarts(this.pass.number, this.entity.key)).length >= this.current
    );
  }

  /** Returns when the attempt began, which for its later steps is in the past. */
  async begin(): Promise<number> {
    const start = {
      entity: this.entity.key,
      attempt: this.current,
      startedAt: new Date().toISOString(),
    };
    const { value } = await this.pass.book.createAttemptStart(this.pass.number, start);
    return Date.parse(value.startedAt);
  }

  isFinal({ permanent, attempt }: AttemptFailure): boolean {
    return permanent || attempt >= this.policy.attempts;
  }

  async succeed(report: LoadReport): Promise<Next> {
    await this.pass.breaker.countSuccess(this.entity.key);
    if (await this.record({ status: 'succeeded', attempts: this.current, ...report })) {
      const entry = attemptSucceeded({ attempt: this.current, attempts: this.policy.attempts });
      const { rowsRead, rowsWritten, rowsQuarantined } = report.counts;
      const rows = `${count(rowsRead, 'row')} read, ${rowsWritten} written, ${rowsQuarantined} quarantined`;
      this.log({ ...entry, message: `${entry.message}: ${rowsRead > 0 ? rows : 'no new rows'}` });
    }
    return 'settled';
  }

  async supersede(report: LoadReport): Promise<Next> {
    const cause = 'a run with a later logical time has pulled this source';
    await this.record({
      status: 'skipped',
      reason: 'superseded',
      cause,
      attempts: this.current,
      ...report,
    });
    this.log({ level: 'warn', message: `skipped (superseded): ${cause}` });
    return 'settled';
  }

  /** `nativeWait` says that the state's retrier will do the waiting, and draw any jitter. */
  async fail(
    { error, permanent, unconfirmed, refused }: StepFailure,
    nativeWait: boolean,
  ): Promise<Next> {
    if (unconfirmed) {
      const { report, receipt } = await this.inspectTable({ abandon: true });
      if (receipt?.done && receipt.pass === this.pass.number && !receipt.violation)
        return this.succeed(report);
    }
    const failure = await this.pass.book.createAttemptFailure(this.pass.number, {
      entity: this.entity.key,
      attempt: this.current,
      finishedAt: new Date().toISOString(),
      error,
      permanent,
      refused,
    });
    return this.goOnAfter(failure, nativeWait);
  }

  async goOnAfter(failure: AttemptFailure, nativeWait: boolean): Promise<Next> {
    const { attempt, error, permanent } = failure;
    const position = { attempt, attempts: this.policy.attempts };
    const waitSeconds = Math.max(
      (nativeWait ? backoffSeconds : drawWaitSeconds)(this.policy, attempt),
      requestedWaitSeconds(error),
    );
    if (this.isFinal(failure) && error.name !== RunTimeoutError.name) {
      this.log(attemptFailed(position, error, { stop: permanent ? 'permanent' : 'exhausted' }));
      const streak = permanent ? undefined : await this.pass.breaker.countFailure(this.entity.key);
      if (streak)
        this.pass.log({
          level: 'error',
          message: `${breakerCause(streak)}; the rest of this pass is skipped`,
        });
      return this.recordFailure(failure);
    }
    const halt = await this.haltWithin(
      error.name === RunTimeoutError.name ? Infinity : waitSeconds,
    );
    if (halt) {
      this.log(attemptFailed(position, error, { stop: halt.reason }));
      return this.recordFailure(failure, halt);
    }
    this.log(
      attemptFailed(position, error, { waitSeconds, atMost: nativeWait && this.policy.jitter }),
    );
    return { attempt: attempt + 1, waitSeconds };
  }

  /** Settles the entity if the breaker is open or the run's time is up, and says whether it did. */
  async halted(): Promise<boolean> {
    const halt = await this.haltWithin(0);
    if (!halt || (await this.hasBegun())) return false;
    this.log({
      level: 'warn',
      message: `${this.lastFailure ? 'not retried' : 'skipped'} (${halt.reason}): ${halt.cause}`,
    });
    if (this.lastFailure) await this.recordFailure(this.lastFailure, halt);
    else
      await this.record({
        status: 'skipped',
        ...halt,
        attempts: 0,
        ...(await this.inspectTable()).report,
      });
    return true;
  }

  private async haltWithin(seconds: number): Promise<Halt | undefined> {
    const openedBy = await this.pass.breaker.openedBy();
    if (openedBy) return { reason: 'breaker', cause: breakerCause(openedBy) };
    const late = Date.now() + seconds * 1000 >= deadlineOf(this.pass);
    return late ? { reason: 'deadline', cause: DEADLINE_CAUSE } : undefined;
  }

  private async recordFailure(
    { attempt, error, refused }: AttemptFailure,
    halt?: Halt,
  ): Promise<Next> {
    const { report } = await this.inspectTable();
    const brokeRules = error.name === 'QualityThresholdError' || error.name === 'TableRuleError';
    await this.record({
      ...report,
      status: 'failed',
      attempts: attempt,
      error,
      refused,
      quality: brokeRules ? 'failed' : report.quality,
      ...halt,
    });
    return 'settled';
  }

  private async record(result: Omit<Outcome, 'entity' | 'pass' | 'finishedAt'>): Promise<boolean> {
    const { book, number } = this.pass;
    const [first] = await book.attemptStarts(number, this.entity.key);
    const { created } = await book.createOutcome({
      ...result,
      entity: this.entity.key,
      pass: number,
      basis: this.item.basis,
      startedAt: first?.startedAt,
      finishedAt: new Date().toISOString(),
    });
    return created;
  }

  /** Asks the table what this run has committed, first barring the current attempt if told to. */
  private async inspectTable(
    options: { abandon?: boolean } = {},
  ): Promise<{ report: LoadReport; receipt?: Receipt }> {
    const { run, number } = this.pass;
    try {
      const opened = await Table.open(lakeToWrite(this.services, run, number), this.entity.key);
      const table = options.abandon
        ? await abandon(opened, writerId(run.runId, number, this.current))
        : opened;
      const receipt = await receiptOf(table, run);
      return { report: loadReport(table, receipt), receipt };
    } catch (error) {
      // One table out of reach must not stop the others. The next pass reads its receipt.
      const message =
        'The table could not be reached to confirm what this run wrote to it. A resume will tell.';
      this.log({ level: 'warn', message, error: toErrorRecord(error) });
      return { report: { counts: NO_ROWS, warnings: [message] } };
    }
  }
}
