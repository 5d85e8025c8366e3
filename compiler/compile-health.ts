import { FEEDS, FRESHNESS, type NodeKey, tableName } from '../pipeline/names.ts';
import type { FeedsPlan, FreshnessPlan } from '../pipeline/plan.ts';
import { reach } from '../pipeline/reach.ts';
import type { ParsedPipeline } from '../pipeline/schema/pipeline.ts';
import { didYouMean } from '../pipeline/text.ts';
import { dropsMissingKeys, writeTraits } from '../pipeline/traits.ts';
import type { UnplacedEntity } from './compile-entity.ts';
import { taskBasics, type UnplacedTask } from './compile-tasks.ts';
import type { EntityScope } from './entity-scope.ts';

export async function compileFeeds(
  pipeline: ParsedPipeline,
  entities: readonly UnplacedEntity[],
  scope: EntityScope<NodeKey>,
): Promise<UnplacedTask<FeedsPlan> | undefined> {
  const { feeds } = pipeline;
  const [from] = feeds ? scope.resolve('from', feeds.from) : [];
  if (!feeds || !from) return undefined;

  const sources = Object.entries(feeds.sources).map(([id, { fetchRange, ...source }]) => ({
    ...source,
    id,
    canFetch: fetchRange !== undefined,
  }));
  const fetcher = sources.find(({ canFetch }) => canFetch);
  if (fetcher && !canTakeBackfills(entities.find(({ key }) => key === from))) {
    scope.refuse(
      `sources.${fetcher.id}.fetchRange`,
      `gives rows for ${tableName(from)}, which cannot keep them; set from to a bronze entity that appends or merges, with no snapshot or whenMissing`,
    );
  }

  const types = [...new Set(sources.map(({ type }) => type))];
  const alerts: FeedsPlan['alerts'][number][] = [];
  for (const [name, rule] of Object.entries(feeds.alerts)) {
    const { type, when } = rule;
    if (!types.includes(type))
      scope.refuse(
        `alerts.${name}.type`,
        `is ${type}, which no source has. ${didYouMean(type, types)}`,
      );
    const { sql, reads } = await scope.condition(`alerts.${name}.when`, when);
    alerts.push({ ...rule, name, sql });
    if (reads.length > 0)
      scope.refuse(
        `alerts.${name}.when`,
        'reads a table, but sees only the live view; use a parameter for a limit',
      );
  }

  const { columns, windowSeconds, latencySeconds, thresholds } = feeds;
  return {
    ...taskBasics(pipeline, feeds, FEEDS),
    kind: 'feeds',
    upstream: [from],
    // A failure to load readings is one of the things that it reports.
    onUpstreamFailure: 'continue',
    from,
    columns,
    windowSeconds,
    latencySeconds,
    sources,
    alerts,
    thresholds,
  };
}

function canTakeBackfills(entity: UnplacedEntity | undefined): boolean {
  if (!entity?.key.startsWith('bronze:')) return false;
  const { source, write } = entity;
  if (source.kind === 'files' && source.snapshot) return false;
  const { replacesTable, keepsVersions } = writeTraits(write);
  return !replacesTable && !keepsVersions && !dropsMissingKeys(write);
}

/** What reads the feeds' table waits for its backfills, so that they reach every layer in one run. */
export function withBackfills(
  entity: UnplacedEntity,
  feeds: UnplacedTask<FeedsPlan> | undefined,
): UnplacedEntity {
  if (!feeds?.sources.some(({ canFetch }) => canFetch)) return entity;
  if (entity.key === feeds.from) return { ...entity, takesBackfills: true };
  return entity.upstream.includes(feeds.from) ? { ...entity, after: FEEDS } : entity;
}

/** A broken source is set aside in whichever table on the way to the feeds has the rule that it breaks. */
export function withFeedMarks(
  entities: readonly UnplacedEntity[],
  feeds: UnplacedTask<FeedsPlan> | undefined,
): readonly UnplacedEntity[] {
  if (!feeds) return entities;
  const upstreamOf = new Map(entities.map(({ key, upstream }) => [key, upstream]));
  const lineage = reach([feeds.from], (key) => upstreamOf.get(key) ?? []);

  const { source, time } = feeds.columns;
  const feed = { source, time, ids: feeds.sources.map(({ id }) => id) };
  return entities.map((entity) => (lineage.has(entity.key) ? { ...entity, feed } : entity));
}

export function compileFreshness(
  pipeline: ParsedPipeline,
  entities: readonly UnplacedEntity[],
): UnplacedTask<FreshnessPlan>[] {
  const upstream = entities
    .filter(({ freshness, enabled }) => freshness && enabled)
    .map(({ key }) => key);
  if (upstream.length === 0) return [];
  return [
    {
      ...taskBasics(pipeline, {}, FRESHNESS),
      kind: 'freshness',
      upstream,
      onUpstreamFailure: 'continue',
    },
  ];
}
