import type { Command } from 'commander';
import type { Deployment } from '../../ops/deployment.ts';
import { recentRuns } from '../../ops/run-history.ts';
import type { RunSummary } from '../../pipeline/summary.ts';
import { type CommonOptions, subcommand, toWholeNumber, withDeployment } from '../command.ts';
import { formatCount, formatSeconds, printResult } from '../display/output.ts';
import { formatTable } from '../display/table.ts';

type Run = Omit<RunSummary, 'entities'>;

const PERCENTILES = ['p50', 'p95', 'p99', 'max'] as const;
type Stats = { entity: string; runs: number; failures: number } & Record<
  (typeof PERCENTILES)[number],
  number | null
>;

export function runsCommand(program: Command): void {
  subcommand(program, 'runs', 'list runs, the latest first')
    .option('--limit <n>', 'how many', toWholeNumber, 20)
    .option('--stats', "each entity's duration percentiles, to choose timeouts from")
    .action((options: CommonOptions & { limit: number; stats?: boolean }, command: Command) =>
      withDeployment(command, async (deployment) => {
        if (options.stats) {
          const stats = await durationStats(deployment);
          return printResult(options, stats, () => formatStats(stats));
        }
        const runs = (await recentRuns(deployment, Math.max(1, options.limit))).map(
          ({ entities: _entities, ...run }) => run,
        );
        printResult(options, runs, () => (runs.length === 0 ? 'No runs yet.' : formatRuns(runs)));
      }),
    );
}

function formatRuns(runs: readonly Run[]): string {
  return formatTable(
    [
      { title: 'run', cell: ({ runId }) => runId },
      { title: 'status', cell: ({ status }) => status },
      { title: 'mode', cell: ({ mode }) => mode },
      { title: 'passes', right: true, cell: ({ pass }) => String(pass) },
      { title: 'started (UTC)', cell: ({ startedAt }) => startedAt.slice(0, 19).replace('T', ' ') },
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

/** A timeout is per attempt, so only first-attempt successes, which hold no waits, are measured. */
async function durationStats(deployment: Deployment): Promise<Stats[]> {
  const { queryLake } = await import('../../ops/query.ts');
  const { rows } = await queryLake(
    deployment,
    `select entity, count(*) as runs, count(*) filter (status = 'failed') as failures,
      quantile_disc(seconds, 0.5) as p50, quantile_disc(seconds, 0.95) as p95,
      quantile_disc(seconds, 0.99) as p99, max(seconds) as max
    from (select *, if(status = 'succeeded' and attempts = 1, duration_seconds, null) as seconds from ops.runs)
    where attempts > 0 group by entity order by p95 desc, entity`,
  );
  return rows as Stats[];
}

function formatStats(stats: readonly Stats[]): string {
  return formatTable<Stats>(
    [
      { title: 'entity', cell: ({ entity }) => entity },
      { title: 'runs', right: true, cell: ({ runs }) => formatCount(runs) },
      { title: 'failures', right: true, cell: ({ failures }) => formatCount(failures) },
      ...PERCENTILES.map((title) => ({
        title,
        right: true,
        cell: (row: Stats) => (row[title] === null ? '' : formatSeconds(row[title])),
      })),
    ],
    stats,
  );
}
