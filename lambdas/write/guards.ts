// The checks that can refuse a step: its threshold, its table rules, and how much it deletes.

import { type ErrorRecord, toErrorRecord } from '../../pipeline/error-record.ts';
import { TableRuleError, UnsafeWriteError } from '../../pipeline/errors.ts';
import { count, percent } from '../../pipeline/text.ts';
import type { Receipt } from '../lake/table-state.ts';
import { defineView } from '../sql/views.ts';
import type { LoadContext } from '../step/plan-load.ts';
import type { Evidence } from './evidence.ts';
import type { Target } from './modes/write-mode.ts';
import type { Checked } from './rules.ts';
import { rowFiles } from './stored-files.ts';
import type { Breach } from './table-rules.ts';
import { findBreaches } from './table-rules.ts';
import { meetsThreshold, thresholdError } from './threshold.ts';

export type VerdictContext = Pick<
  LoadContext,
  'entity' | 'workspace' | 'options' | 'info' | 'warn'
> & {
  readonly run: Pick<LoadContext['run'], 'mode'>;
};

/** Collects one step's verdicts on top of those of the steps before it. */
export class Verdicts {
  private warned = false;
  private accepted = false;
  private violation: ErrorRecord | undefined;

  constructor(private readonly context: VerdictContext) {}

  async judgeRows(
    checked: Pick<Checked, 'rowsRead' | 'rowsFailed' | 'breaches'>,
    evidence: Evidence,
    filesSetAside: number = 0,
  ): Promise<void> {
    const { entity, options, info } = this.context;
    const tally = {
      rowsRead: checked.rowsRead - filesSetAside,
      rowsFailed: checked.rowsFailed - filesSetAside,
    };
    if (!meetsThreshold(tally, entity.threshold)) {
      if (options.acceptBelowThreshold?.includes(entity.key)) {
        const rate = percent(tally.rowsRead - tally.rowsFailed, tally.rowsRead);
        this.accepted = true;
        this.warn(
          `A pass rate of ${rate}% was accepted below the threshold of ${entity.threshold}%.`,
        );
      } else this.refuse(await thresholdError(entity, evidence, tally));
    }
    if (tally.rowsFailed > 0) {
      const reasons = (await evidence.reasons()).map(({ reason, rows }) => `${reason} (${rows})`);
      info(`${count(checked.rowsFailed, 'row')} for the quarantine: ${reasons.join(', ')}`);
    }
    for (const { rule, rows } of checked.breaches)
      this.warn(`${count(rows, 'row')} broke the warning rule ${rule}.`);
    if (filesSetAside > 0) this.warned = true;
  }

  async judgeTable(candidate: Target): Promise<void> {
    const { entity, workspace } = this.context;
    if (entity.tableRules.length === 0) return;
    await defineView(workspace.db, entity.key, {
      relation: await rowFiles(candidate).scan(),
      columns: candidate.content.columns,
    });

    this.judgeBreaches(await findBreaches(workspace, entity));
  }

  judgeBreaches(breaches: readonly Breach[]): void {
    const errors = breaches.filter(({ rule }) => rule.severity === 'error');
    for (const { message } of breaches.filter((breach) => !errors.includes(breach)))
      this.warn(message);
    if (errors.length > 0) {
      const suggestion =
        "The step published nothing. Mend the data or the rule, or give the rule severity: 'warn'.";
      this.refuse(
        new TableRuleError(errors.map(({ message }) => message).join('\n'), { suggestion }),
      );
    }
  }

  judgeDeletion(rowsDeleted: number, rowsBefore: number): void {
    const { maxDeleteRatio = 1 } = this.context.entity.write;
    if (
      this.context.options.force ||
      rowsBefore === 0 ||
      rowsDeleted / rowsBefore <= maxDeleteRatio
    )
      return;
    this.refuse(
      new UnsafeWriteError(
        `The write would remove ${rowsDeleted} of ${count(rowsBefore, 'row')}, and maxDeleteRatio is ${maxDeleteRatio}. It published nothing.`,
        { suggestion: 'Check that the input is complete. If it is, run again with --force.' },
      ),
    );
  }

  judgeUnrecoverable(rowsLost: number): void {
    if (rowsLost === 0 || this.context.options.force) return;
    const suggestion =
      'Have the source fetch the range from its context, leave the entity out of the backfill, or pass --force.';
    this.refuse(
      new UnsafeWriteError(
        `The backfill would lose ${count(rowsLost, 'row')}, as the source gives only the present.`,
        { suggestion },
      ),
    );
  }

  addedTo(receipt: Receipt): Receipt {
    const violation = receipt.violation ?? this.violation;
    return {
      ...receipt,
      violation,
      quality: violation ? 'failed' : this.warned ? 'warning' : receipt.quality,
      acceptedBelowThreshold: receipt.acceptedBelowThreshold || this.accepted || undefined,
    };
  }

  private warn(message: string): void {
    this.warned = true;
    this.context.warn(message);
  }

  /** Validate mode goes on, so that every rule runs and the rates are those of all the input. */
  private refuse(error: Error): void {
    if (this.context.run.mode !== 'validate') throw error;
    this.violation ??= toErrorRecord(error);
  }
}
