import pMap from 'p-map';
import { Table } from '../lambdas/lake/table.ts';
import type { RunRecord } from '../lambdas/ledger/records.ts';
import { listRuns, RunRecords } from '../lambdas/ledger/run-records.ts';
import { Journal } from '../lambdas/tasks/health/journal.ts';
import { surelyReached } from '../lambdas/tasks/health/latest-data.ts';
import { lightsOf } from '../lambdas/tasks/health/lights.ts';
import { isStale } from '../lambdas/tasks/health/standing.ts';
import type { FeedsState, HealthState } from '../lambdas/tasks/health/state.ts';
import { freshnessAt } from '../pipeline/freshness.ts';
import type {
  Backfill,
  HealthReport,
  Indicators,
  MissedAlert,
  SourceHealth,
  TableFreshness,
} from '../pipeline/health.ts';
import { FEEDS, tableName } from '../pipeline/names.ts';
import { entityOf, type FeedsPlan, feedsOf, type Plan, tasksOf } from '../pipeline/plan.ts';
import type { Deployment } from './deployment.ts';
import { showRun } from './run-history.ts';

// A pipeline that has stopped running cannot report that, so its last health report expires.
const CURRENT_FOR_WINDOWS = 3;
const CURRENT_FOR_SECONDS = 900;
const RUNS_SEARCHED = 10;
const PARALLEL_READS = 8;

/** The health of a pipeline, as of its last run, of what people have decided since, and of the clock. */
export async function readHealth(deployment: Deployment, plan: Plan): Promise<HealthReport> {
  const stored = await new Journal(deployment).read();
  const feeds = feedsOf(plan);
  const state = feeds && (stored.replay ?? stored.feeds);
  const ages = await agesOf(deployment, plan, stored);
  const { asOf, runId } = state ?? stored.freshness ?? {};
  const about = { pipeline: plan.name, asOf, runId };

  if (!feeds || !state) {
    const whyNotCurrent = feeds ? 'no run has judged the feeds yet' : whyUnmeasured(plan, stored);
    return {
      ...about,
      current: whyNotCurrent === undefined,
      whyNotCurrent,
      stale_since_utc: whyNotCurrent && asOf,
      mode: 'online',
      indicators: null,
      sources: {},
      types: {},
      watchdog: [],
      alerts: [],
      missedAlerts: [],
      backfills: [],
      ...ages,
    };
  }

  const whyNotCurrent = stored.replay
    ? `the last run looked back to ${state.asOf}`
    : await whyBehind(deployment, feeds, state);
  const lights = Object.entries(lightsOf(feeds, stored, whyNotCurrent === undefined) ?? {});
  return {
    ...about,
    current: whyNotCurrent === undefined,
    whyNotCurrent,
    mode: state.mode,
    stale_since_utc: whyNotCurrent && (state.staleSince ?? state.asOf),
    nextPollAt: state.nextPollAt,
    indicators: Object.fromEntries(
      lights.map(([name, { light }]) => [name, light]),
    ) as unknown as Indicators,
    explanations: Object.fromEntries(
      lights.map(([name, { why }]) => [name, why]),
    ) as HealthReport['explanations'],
    sources: Object.fromEntries(sourcesOf(feeds, state)),
    types: Object.fromEntries(state.types.map(({ type, ...view }) => [type, view])),
    watchdog: state.watchdog,
    alerts: state.rules.flatMap(({ open }) => open ?? []),
    missedAlerts: stored.backfills.flatMap(missedAlertsOf),
    backfills: stored.backfills,
    ...ages,
  };
}

/** Tables age while nothing runs. Only a run that was given its time has its ages kept as measured. */
async function agesOf(
  { ledger, lake }: Deployment,
  plan: Plan,
  { freshness: measured }: HealthState,
): Promise<Pick<HealthReport, 'freshness' | 'freshnessFixedAt'>> {
  const watched = new Set(tasksOf(plan, 'freshness')[0]?.upstream);
  const tables = measured?.tables.filter(({ entity }) => watched.has(entity)) ?? [];
  if (!measured || tables.length === 0) return { freshness: [] };

  const records = new RunRecords(ledger, measured.runId);
  // The lake can outlive the ledger that knew the run.
  const run = (await ledger.get<RunRecord>(records.key('run')))?.value;
  if (run && run.asOf !== run.startedAt)
    return { freshness: tables, freshnessFixedAt: measured.asOf };
  return {
    freshness: await pMap(tables, (table) => ageNow(lake, plan, table), {
      concurrency: PARALLEL_READS,
    }),
  };
}

/** A run with a selection can load a table and not measure it, so the table is asked too. */
async function ageNow(
  lake: Deployment['lake'],
  plan: Plan,
  { entity: key, latestAt }: TableFreshness,
): Promise<TableFreshness> {
  const [entity, now] = [entityOf(plan, key), Date.now()];
  // A table that cannot be opened fails its next run. Until then it ages from its last measure.
  const content = (await Table.open(lake, key).catch(() => undefined))?.content;
  const latest = Math.max(
    latestAt ? Date.parse(latestAt) : -Infinity,
    content?.files.length ? surelyReached(entity, content, now) : -Infinity,
  );
  return freshnessAt(entity, Number.isFinite(latest) ? latest : undefined, now);
}

function missedAlertsOf({ id, source, queuedAt, completedAt, result }: Backfill): MissedAlert[] {
  const foundAt = completedAt ?? queuedAt;
  return (result?.alerts ?? []).map((alert) => ({ ...alert, source, backfill: id, foundAt }));
}

function sourcesOf(feeds: FeedsPlan, { sources }: FeedsState): [string, SourceHealth][] {
  return feeds.sources.flatMap(({ id, type, grade, owner }): [string, SourceHealth][] => {
    const state = sources.find((source) => source.id === id);
    if (!state) return [];
    const { online, band, bandBeforeOutage, flags, lastReadingAt, validated } = state;
    return [
      [
        id,
        {
          online,
          stale: isStale(state),
          band,
          bandBeforeOutage,
          type,
          grade,
          owner,
          flags,
          lastReadingAt,
          validated,
        },
      ],
    ];
  });
}

/** Once a table's whole allowance has passed with no run, the last run's word on it is out of date. */
function whyUnmeasured({ entities }: Plan, { freshness }: HealthState): string | undefined {
  if (!freshness?.recordedAt) return undefined;
  const minutes = (Date.now() - Date.parse(freshness.recordedAt)) / 60_000;
  const isOverdue = entities.some(({ enabled, freshness: limits }) => {
    const allowed = limits?.warnAfterMinutes ?? limits?.errorAfterMinutes ?? Infinity;
    return enabled && minutes > allowed;
  });
  return isOverdue ? `no run has measured freshness since ${freshness.recordedAt}` : undefined;
}

async function whyBehind(
  deployment: Deployment,
  feeds: FeedsPlan,
  state: FeedsState,
): Promise<string | undefined> {
  if (state.mode === 'failing') return `the pipeline failed to load ${tableName(feeds.from)}`;
  if (state.mode === 'offline') return 'connectivity is lost';

  for (const runId of await listRuns(deployment.ledger, RUNS_SEARCHED)) {
    if (runId === state.runId) break;
    const { status, mode, entities } = await showRun(deployment, runId);
    const owed =
      mode !== 'validate' &&
      entities.some(({ entity }) => entity === FEEDS || entity === feeds.from);
    if (owed && (status === 'failed' || status === 'aborted'))
      return `run ${runId} ${status === 'failed' ? 'failed' : 'was aborted'} without judging the feeds`;
  }

  const lifetime = 1000 * Math.max(CURRENT_FOR_SECONDS, CURRENT_FOR_WINDOWS * feeds.windowSeconds);
  return Date.now() - Date.parse(state.recordedAt) > lifetime
    ? `no run has judged the feeds since ${state.recordedAt}`
    : undefined;
}
