import type { Command } from 'commander';
import type { DurationStats } from '../../ops/duration-stats.ts';
import { type ListedRun, listedRuns } from '../../ops/run-history.ts';
import { formatCount } from '../../pipeline/text.ts';
import { type CommonOptions, subcommand, toWholeNumber, withDeployment } from '../command.ts';
import { formatSeconds, formatTime } from '../display/format.ts';
import { printResult } from '../display/output.ts';
import { formatTable } from '../display/table.ts';

const PERCENTILES = ['p50', 'p95', 'p99', 'max'] as const;

export function runsCommand(program: Command): void {
  subcommand(program, 'runs', 'list runs, the latest first')
    .option('--limit <n>', 'the most runs to list', toWholeNumber, 20)
    .option('--stats', "show each entity's duration percentiles, to choose timeouts from")
    .action((options: CommonOptions & { limit: number; stats?: boolean }, command: Command) =>
      withDeployment(command, async (deployment) => {
        if (options.stats) {
          const { durationStats } = await import('../../ops/duration-stats.ts');
          const stats = await durationStats(deployment);
          return printResult(options, stats, () =>
            stats.length === 0 ? 'No entity has run yet.' : formatStats(stats),
          );
        }
        const runs = await listedRuns(deployment, Math.max(1, options.limit));
        printResult(options, runs, () => (runs.length === 0 ? 'No runs yet.' : formatRuns(runs)));
      }),
    );
}

function formatRuns(runs: readonly ListedRun[]): string {
  return formatTable(
    [
      { title: 'run', cell: ({ runId }) => runId },
      { title: 'status', cell: ({ status }) => status },
      { title: 'mode', cell: ({ mode }) => mode },
      { title: 'passes', right: true, cell: ({ pass }) => String(pass) },
      { title: 'started (UTC)', cell: ({ runStartedAt }) => formatTime(runStartedAt) },
      { title: 'time', right: true, cell: ({ durationSeconds }) => formatSeconds(durationSeconds) },
      {
        title: 'failed',
        right: true,
        cell: ({ totals }) => `${totals.failed} of ${totals.entities}`,
      },
      { title: 'written', right: true, cell: ({ totals }) => formatCount(totals.rowsWritten) },
      {
        title: 'quarantined',
        right: true,
        cell: ({ totals }) => formatCount(totals.rowsQuarantined),
      },
    ],
    runs,
  );
}

function formatStats(stats: readonly DurationStats[]): string {
  return formatTable<DurationStats>(
    [
      { title: 'entity', cell: ({ entity }) => entity },
      { title: 'runs', right: true, cell: ({ runs }) => formatCount(runs) },
      { title: 'failures', right: true, cell: ({ failures }) => formatCount(failures) },
      ...PERCENTILES.map((title) => ({
        title,
        right: true,
        cell: (row: DurationStats) => (row[title] === null ? '' : formatSeconds(row[title])),
      })),
    ],
    stats,
  );
}
