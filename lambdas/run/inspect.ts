import { toErrorRecord } from '../../pipeline/error-record.ts';
import type { Log } from '../../pipeline/log.ts';
import type { PlanNode } from '../../pipeline/plan.ts';
import { NO_ROWS } from '../../pipeline/summary.ts';
import { lakeToWrite } from '../lake/lakes.ts';
import { abandon, loadReport, receiptOf } from '../lake/receipts.ts';
import { Table } from '../lake/table.ts';
import type { Receipt } from '../lake/table-state.ts';
import type { LoadReport } from '../ledger/records.ts';
import type { Pass } from './pass.ts';
import type { Services } from './services.ts';

export interface Inspection {
  readonly report: LoadReport;
  readonly receipt?: Receipt;
}

/** Finds out what a run has done when no worker can say. A writer that is named is fenced off first. */
export async function inspect(
  services: Services,
  { run, number }: Pass,
  node: PlanNode,
  log: Log,
  writerToFence?: string,
): Promise<Inspection> {
  if (node.kind !== 'entity') {
    const done = await services.taskInspectors[node.kind]?.inspect?.(
      services.ledger,
      node.key,
      run.runId,
    );
    return { report: { ...done, counts: NO_ROWS, warnings: [] } };
  }
  try {
    const opened = await Table.open(lakeToWrite(services, run, number), node.key);
    const table = writerToFence ? await abandon(opened, writerToFence) : opened;
    const receipt = await receiptOf(table, run);
    return { report: loadReport(table, receipt), receipt };
  } catch (error) {
    // One table out of reach must not stop the others. The next pass reads its receipt.
    const message =
      'The table could not be reached to confirm what this run wrote to it. A resume will tell.';
    log({ level: 'warn', message, error: toErrorRecord(error) });
    return { report: { counts: NO_ROWS, warnings: [message] } };
  }
}
