import type { RowCounts } from '../../../../pipeline/summary.ts';
import { formatCount } from '../../../../pipeline/text.ts';
import type { DataColumn } from './data-table.tsx';

const COUNTS = {
  Read: 'rowsRead',
  Written: 'rowsWritten',
  Quarantined: 'rowsQuarantined',
} as const;

export function countColumns<Row>(
  countsOf: (row: Row) => RowCounts | undefined,
): DataColumn<Row>[] {
  return Object.entries(COUNTS).map(([title, field]) => ({
    title,
    kind: 'number',
    cell: (row) => formatOptional(countsOf(row)?.[field]),
  }));
}

export function formatOptional(amount: number | undefined): string | undefined {
  return amount === undefined ? undefined : formatCount(amount);
}
