import type {
  ErasedFromTable,
  ErasurePreview,
  ErasureReport,
  PurgedTable,
} from '../../pipeline/erasure-report.ts';
import { count, formatCount, listSome } from '../../pipeline/text.ts';
import { formatTime } from './format.ts';
import { printable } from './printable.ts';
import { formatTable } from './table.ts';

export function formatPreview({ tables, downstream, formerTables }: ErasurePreview): string {
  return [
    formatErased(tables),
    ...downstream.map(({ node, explanation }) => `${node}: ${explanation}.`),
    ...formerTables.map((key) => `${key}: it is left from a rename, and loses all its rows.`),
    ...(tables.every(({ files }) => files === 0) ? ['No stored row has that id now.'] : []),
    'All earlier versions of these tables will be deleted, and the id can never be loaded again.',
  ].join('\n');
}

export function formatReport(report: ErasureReport, flags: string): string {
  const { request, subject, ids, status, tables, purged, notReached } = report;
  const title = `Request ${request} (${subject}, ${count(ids, 'id')}) is ${status}.`;
  if (status === 'pending') return printable([title, ...pendingLines(report, flags)].join('\n'));
  const unreached = notReached.map(
    ({ what, where }) => `  ${what}${where.length > 0 ? `: ${listSome(where, 20)}` : ''}`,
  );
  const parts = [
    title,
    formatErased(tables),
    formatPurged(purged),
    ['Not reached:', ...unreached].join('\n'),
  ];
  return printable(parts.join('\n\n'));
}

function pendingLines({ waitingFor }: ErasureReport, flags: string): string[] {
  const isExportDue = waitingFor.some(({ node }) => node.startsWith('export:'));
  // Only a local run needs to be told to call an export's function.
  const perform = isExportDue && !flags.includes('--stack') ? ' --perform-effects' : '';
  return [
    ...waitingFor.map(({ node, reason }) => `  ${node}: ${reason}.`),
    `Old files still hold the subject. To finish: steplake erase${flags} --resume${perform}`,
  ];
}

export function formatRequests(reports: readonly ErasureReport[]): string {
  if (reports.length === 0) return 'No erasure has been requested.';
  return formatTable<ErasureReport>(
    [
      { title: 'request', cell: ({ request }) => request },
      { title: 'subject', cell: ({ subject }) => subject },
      { title: 'ids', right: true, cell: ({ ids }) => formatCount(ids) },
      { title: 'requested', cell: ({ requestedAt }) => formatTime(requestedAt) },
      { title: 'state', cell: stateOf },
    ],
    reports,
  );
}

function stateOf({ finishedAt, waitingFor }: ErasureReport): string {
  if (finishedAt) return `done ${formatTime(finishedAt)}`;
  return waitingFor.length > 0
    ? `pending: waits for ${listSome(waitingFor.map(({ node }) => node))}`
    : 'pending: at work, or cut short';
}

function formatErased(tables: readonly ErasedFromTable[]): string {
  return formatTable<ErasedFromTable>(
    [
      { title: 'table', cell: ({ entity }) => entity },
      { title: 'rows', right: true, cell: ({ rows }) => formatCount(rows) },
      { title: 'quarantined', right: true, cell: ({ quarantined }) => formatCount(quarantined) },
      {
        title: 'tombstones and observations',
        right: true,
        cell: ({ sideRows }) => formatCount(sideRows),
      },
      { title: 'in files', right: true, cell: ({ files }) => formatCount(files) },
    ],
    tables,
  );
}

function formatPurged(purged: readonly PurgedTable[]): string {
  const lost = ({ oldestVersion }: PurgedTable): string =>
    oldestVersion > 1 ? `0 to ${oldestVersion - 1}` : oldestVersion === 1 ? '0' : 'none';
  return formatTable<PurgedTable>(
    [
      { title: 'table', cell: ({ entity }) => entity },
      {
        title: 'old files deleted',
        right: true,
        cell: ({ filesRemoved }) => formatCount(filesRemoved),
      },
      { title: 'versions that can no longer be read', cell: lost },
    ],
    purged,
  );
}
