import type { PassRecord } from '../../lambdas/ledger/records.ts';
import type { RunRecords } from '../../lambdas/ledger/run-records.ts';
import type { Log, LogEntry } from '../../pipeline/log.ts';
import { formatCount } from '../../pipeline/text.ts';

/**
 * Derives progress lines for a deployed pass from its ledger, because its real log is in
 * CloudWatch. Each line is given once.
 */
export class LedgerLog {
  private readonly told = new Set<string>();

  constructor(
    private readonly records: RunRecords,
    private readonly log: Log,
  ) {}

  async catchUp({ number }: PassRecord): Promise<void> {
    const [failures, outcomes] = await Promise.all([
      this.records.attemptFailures(number),
      this.records.outcomes(number),
    ]);
    for (const { entity, attempt, error } of failures) {
      this.tell({
        level: 'warn',
        entity,
        error,
        message: `attempt ${attempt} failed: ${error.name}: ${error.message}`,
      });
    }
    for (const { entity, status, reason, cause, attempts, counts } of outcomes) {
      const message = {
        succeeded: `succeeded on attempt ${attempts}: ${formatCount(counts.rowsRead)} read, ${formatCount(counts.rowsWritten)} written, ${formatCount(counts.rowsQuarantined)} quarantined`,
        failed: `failed for good after attempt ${attempts}`,
        skipped: `skipped (${reason}): ${cause}`,
      }[status];
      this.tell({ level: status === 'failed' ? 'error' : 'info', entity, message });
    }
  }

  private tell(entry: LogEntry): void {
    const line = `${entry.entity} ${entry.message}`;
    if (!this.told.has(line)) this.log(entry);
    this.told.add(line);
  }
}
