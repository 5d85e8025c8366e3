// The checks that can refuse a write: its threshold, its table rules, and how much it deletes.

import { type ErrorRecord, toErrorRecord } from '../../pipeline/error-record.ts';
import { TableRuleError, UnsafeWriteError } from '../../pipeline/errors.ts';
import { count, formatCount, listSome, percent, shellWord } from '../../pipeline/text.ts';
import { dropsMissingKeys, writeTraits } from '../../pipeline/traits.ts';
import { brokenSources } from './broken-sources.ts';
import type { Evidence } from './evidence.ts';
import type { RuleTally } from './rules.ts';
import type { Breach } from './table-rules.ts';
import { meetsThreshold, type Tally, thresholdError, without } from './threshold.ts';
import type { WriteContext } from './write-context.ts';

export interface GuardPolicy {
  /** `accept` warns of a missed threshold and goes on. `none` is for rows that no threshold covers. */
  readonly threshold: 'enforce' | 'accept' | 'none';
  /** The user's `--force`, which lifts the delete guards. */
  readonly force?: boolean;
  /** Notes a refusal and goes on, so that validate mode runs every rule on all the input. */
  readonly continuesPastRefusals?: boolean;
  /** Names the file or the pull, for a source whose empty input must not empty the table. */
  readonly input?: string;
  /** A file of that input, which the user can skip. */
  readonly inputFile?: string;
}

/** What the guards found, short of refusing the write. */
export interface Findings {
  warned: boolean;
  acceptedBelowThreshold: boolean;
  /** With `continuesPastRefusals`, the first refusal. */
  violation?: ErrorRecord;
}

export class Guards {
  readonly findings: Findings = { warned: false, acceptedBelowThreshold: false };

  constructor(
    private readonly context: Pick<WriteContext, 'entity' | 'workspace' | 'info' | 'warn'>,
    private readonly policy: GuardPolicy,
  ) {}

  async judgeRows(rows: RuleTally, evidence: Evidence, filesSetAside: number = 0): Promise<void> {
    const { entity, info } = this.context;
    const { threshold } = this.policy;
    const tally = {
      rowsRead: rows.rowsRead - filesSetAside,
      rowsFailed: rows.rowsFailed - filesSetAside,
    };
    if (threshold !== 'none' && !meetsThreshold(tally, entity.threshold))
      await this.judgeShortfall(tally, evidence);
    if (threshold !== 'none' && tally.rowsFailed > 0) {
      const reasons = (await evidence.reasons()).map(
        ({ reason, rows }) => `${reason} (${formatCount(rows)})`,
      );
      info(`${count(rows.rowsFailed, 'row')} for the quarantine: ${reasons.join(', ')}`);
    }
    for (const breach of rows.breaches)
      this.warn(`${count(breach.rows, 'row')} broke the warning rule ${breach.rule}.`);
    if (filesSetAside > 0) this.findings.warned = true;
  }

  private async judgeShortfall(tally: Tally, evidence: Evidence): Promise<void> {
    const { entity, workspace } = this.context;
    const broken = await brokenSources(entity, evidence);
    if (meetsThreshold(broken.reduce(without, tally), entity.threshold)) {
      const sources = broken.map(
        ({ source, rowsFailed, rowsRead }) =>
          `${source} (${formatCount(rowsFailed)} of ${formatCount(rowsRead)})`,
      );
      this.warn(
        `Rows of ${listSome(sources)} were quarantined. The other sources met the threshold of ${entity.threshold}%, so the load went on.`,
      );
    } else if (this.policy.threshold === 'accept') {
      const rate = percent(tally.rowsRead - tally.rowsFailed, tally.rowsRead);
      this.findings.acceptedBelowThreshold = true;
      this.warn(
        `A pass rate of ${rate}% was accepted below the threshold of ${entity.threshold}%.`,
      );
    } else this.refuse(await thresholdError(entity, evidence, tally, workspace.withheld));
  }

  judgeBreaches(breaches: readonly Breach[]): void {
    const errors = breaches.filter(({ rule }) => rule.severity === 'error');
    for (const { message } of breaches.filter((breach) => !errors.includes(breach)))
      this.warn(message);
    if (errors.length > 0) {
      const suggestion =
        "The step published nothing. Fix the data or the rule, or give the rule severity: 'warn'.";
      this.refuse(
        new TableRuleError(errors.map(({ message }) => message).join('\n'), { suggestion }),
      );
    }
  }

  judgeDeletion(rowsDeleted: number, rowsBefore: number): void {
    const { maxDeleteRatio = 1 } = this.context.entity.write;
    if (this.policy.force || rowsBefore === 0 || rowsDeleted / rowsBefore <= maxDeleteRatio) return;
    this.refuse(
      new UnsafeWriteError(
        `The write would remove ${formatCount(rowsDeleted)} of ${count(rowsBefore, 'row')}, and maxDeleteRatio is ${maxDeleteRatio}. It published nothing.`,
        { suggestion: 'If those rows really are gone, run the same command again with --force.' },
      ),
    );
  }

  /** For a batch with no rows that leaves the table with none. */
  judgeEmptying(rowsBefore: number): void {
    this.refuseEmptyInput(`the table would lose its ${count(rowsBefore, 'row')}`);
  }

  /** For a batch with no rows that changed the table. Every step is checked, since a later snapshot brings the keys back. */
  judgeMissingKeys(): void {
    if (dropsMissingKeys(this.context.entity.write))
      this.refuseEmptyInput('whenMissing would treat every key as deleted');
  }

  private refuseEmptyInput(consequence: string): void {
    const { input, inputFile, force } = this.policy;
    const { key, write } = this.context.entity;
    if (!input || force || write.maxDeleteRatio !== undefined) return;
    const always = writeTraits(write).keepsRepeats
      ? ''
      : ', or set write.maxDeleteRatio to 1 to allow it always';
    const skip = inputFile
      ? ` To leave the file out: steplake skip ${key} ${shellWord(inputFile)}`
      : '';
    this.refuse(
      new UnsafeWriteError(`${input} gave no rows, so ${consequence}. It published nothing.`, {
        suggestion: `Check that the input is complete. If it is, run again with --force${always}.${skip}`,
      }),
    );
  }

  private warn(message: string): void {
    this.findings.warned = true;
    this.context.warn(message);
  }

  private refuse(error: Error): void {
    if (!this.policy.continuesPastRefusals) throw error;
    this.findings.violation ??= toErrorRecord(error);
  }
}
