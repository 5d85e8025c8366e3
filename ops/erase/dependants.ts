// What an erasure does to the tables that are built on a subject's, and whether they have followed.
import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import { openCurrent } from '../../lambdas/lake/rename.ts';
import type { Table } from '../../lambdas/lake/table.ts';
import { holdsHistory } from '../../lambdas/sources/history.ts';
import { alignPositions } from '../../lambdas/sources/positions.ts';
import { type ObjectStore, PARALLEL_TRANSFERS } from '../../lambdas/store/object-store.ts';
import { type Reached, reachOf } from '../../pipeline/erasure-reach.ts';
import type { Laggard } from '../../pipeline/erasure-report.ts';
import { UnsafeWriteError } from '../../pipeline/errors.ts';
import { fingerprint } from '../../pipeline/fingerprint.ts';
import { type EntityKey, type NodeKey, tableName } from '../../pipeline/names.ts';
import { type EntityPlan, entityOf, type Plan } from '../../pipeline/plan.ts';
import { reach } from '../../pipeline/reach.ts';
import type { RunSummary } from '../../pipeline/summary.ts';
import { incrementalOf, readsOf, sourceTraits } from '../../pipeline/traits.ts';
import type { Clearances } from './progress.ts';

/** Each entity's table, as it was at one moment. */
export type Tables = (key: EntityKey) => Table;

export interface DependantForecast {
  readonly subject: string;
  readonly entity: EntityKey;
  /** An erasure refuses to rebuild a table that `needs consent`, unless it is given `--force`. */
  readonly fate: 'named' | 'follows' | 'rebuilt' | 'needs consent';
  readonly explanation: string;
}

export async function openTables(lake: ObjectStore, { entities }: Plan): Promise<Tables> {
  const opened = await pMap(
    entities,
    async (entity) => [entity.key, await openCurrent(lake, entity)] as const,
    { concurrency: PARALLEL_TRANSFERS },
  );
  const byKey = new Map(opened);
  return (key) => byKey.get(key) as Table;
}

export async function forecastDependants(
  lake: ObjectStore,
  plan: Plan,
): Promise<DependantForecast[] | undefined> {
  const subjectsOf = ({ subjects = [] }: EntityPlan): string[] =>
    subjects.map((one) => one.subject);
  const subjects = [...new Set(plan.entities.flatMap(subjectsOf))];
  if (subjects.length === 0) return undefined;
  const tables = await openTables(lake, plan);
  return subjects.flatMap((subject) =>
    reachOf(plan, (entity) => subjectsOf(entity).includes(subject))
      .filter(({ inputs }) => inputs.length > 0)
      .map((reached) => {
        const losesHistory = reached.history === 'earlier rows' || hasHistory(reached, tables);
        return { subject, entity: reached.entity.key, ...fateOf(reached, subject, losesHistory) };
      }),
  );
}

export function fateOf(
  reached: Reached,
  subject: string,
  losesHistory: boolean,
): Pick<DependantForecast, 'fate' | 'explanation'> {
  const { isNamed, keeps, history } = reached;
  if (!keeps) {
    return isNamed
      ? { fate: 'named', explanation: 'its rows are removed by their id' }
      : { fate: 'follows', explanation: 'it follows its inputs' };
  }
  if (losesHistory) {
    const explanation = `a rebuild would lose its history, as ${keeps}. ${remedyFor(reached, subject)}`;
    return { fate: 'needs consent', explanation };
  }
  const later = history ? `. Once it holds history, it must be named in subjects.${subject}` : '';
  return { fate: 'rebuilt', explanation: `it is rebuilt, as ${keeps}${later}` };
}

function remedyFor({ entity, isNamed, inputs }: Reached, subject: string): string {
  const input = incrementalOf(entity);
  if (!input || !inputs.includes(input))
    return `It must be named in subjects.${subject}, or erase needs --force`;
  const alone = `${tableName(input)} must be named there too, and not be incremental itself`;
  return `It must be named in subjects.${subject}${isNamed ? ', as it is' : ''}, and ${alone}, or erase needs --force`;
}

/** Whether the table, as it was last loaded, holds rows that a rebuild may not give again. */
function hasHistory({ entity, history }: Reached, tables: Tables): boolean {
  const { content } = tables(entity.key);
  if (!history || !content || content.files.length === 0) return false;
  if (history === 'earlier rows' || entity.clock) return true;
  return holdsHistory(content.layout, content.progress);
}

export interface Rebuilds {
  /** Those that lose nothing but the subject. */
  readonly clearances: Clearances;
  /** Those that lose other rows too, which only `--force` allows. */
  readonly lossy: readonly EntityKey[];
}

/**
 * Refuses a rebuild that could lose other subjects' rows. Once the subject has left the inputs, its
 * own rows look like history too. So an earlier verdict stands for as long as no new input has come.
 */
export function judgeRebuilds(
  { plan, subject, reached }: { plan: Plan; subject: string; reached: readonly Reached[] },
  tables: Tables,
  earlier: readonly Clearances[],
  force: boolean | undefined,
): Rebuilds {
  const clearances: Partial<Record<EntityKey, string>> = {};
  const refusals = new Map<EntityKey, string>();
  for (const one of reached.filter(({ history }) => history)) {
    const { key } = one.entity;
    const upstream = [...reach([key], (other) => readsOf(entityOf(plan, other)))].map((other) =>
      entityOf(plan, other),
    );
    const basis = inputHashOf(upstream, tables);
    const wasCleared = earlier.some((cleared) => cleared[key] === basis);
    const isBehind = upstream.some((entity) => unreadInput(entity, readsOf(entity), tables));
    if (wasCleared || !tables(key).content?.files.length) clearances[key] = basis;
    else if (hasHistory(one, tables)) refusals.set(key, fateOf(one, subject, true).explanation);
    else if (isBehind) refusals.set(key, unreadRefusal(key, subject));
    else clearances[key] = basis;
  }
  if (force || refusals.size === 0) return { clearances, lossy: [...refusals.keys()] };
  const lines = [...refusals].map(([key, why]) => `${key}: ${why}.`);
  throw new UnsafeWriteError(
    `Erasing a ${subject} could lose the rows of others, so it goes no further.\n${lines.join('\n')}`,
  );
}

function unreadRefusal(key: EntityKey, subject: string): string {
  return `it is behind its inputs, so what a rebuild would lose is not known. Run steplake run --select +${key} first, or name it in subjects.${subject}, or pass --force`;
}

/** An erasure changes neither what a source table has consumed, nor when it last loaded. */
function inputHashOf(upstream: readonly EntityPlan[], tables: Tables): string {
  const sources = upstream.filter(({ source }) => !sourceTraits(source).derived);
  return fingerprint(
    sources.map(({ key }) => {
      const { asOf, progress, corrections } = tables(key).content ?? {};
      return [asOf, progress, corrections];
    }),
  );
}

/** One of these inputs that has changed since the entity read it. */
function unreadInput(
  entity: EntityPlan,
  keys: readonly EntityKey[],
  tables: Tables,
): EntityKey | undefined {
  const { content } = tables(entity.key);
  if (!content) return undefined;
  const inputs = keys.map((key) => ({ key, table: tables(key) }));
  const read = alignPositions(content.progress, inputs);
  const incremental = incrementalOf(entity);
  return inputs.find(
    ({ key, table }) =>
      key === (incremental ?? key) && !isDeepStrictEqual(read?.[key], table.position),
  )?.key;
}

/** The dependants that may still hold the subject after a run that was told to rebuild the keepers. */
export function laggingDependants(
  reached: readonly Reached[],
  tables: Tables,
  run: RunSummary | undefined,
): Laggard[] {
  const lagging = new Map<NodeKey, string>();
  for (const { entity, inputs, keeps } of reached) {
    const { key } = entity;
    const { content } = tables(key);
    if (!content) continue;
    const { borrowed } = content.progress;
    const stale = inputs.find((input) => lagging.has(input));
    const unread = unreadInput(entity, inputs, tables);
    const failure = failureIn(run, key);
    if (stale) lagging.set(key, `it is built on ${stale}, which is behind`);
    else if (unread && borrowed)
      lagging.set(
        key,
        `it was built on the tables of ${borrowed.from}. Build it on this stage's own: steplake run --select +${key}`,
      );
    else if (keeps && failure) lagging.set(key, `it has not been rebuilt: ${failure}`);
    else if (unread)
      lagging.set(key, `it has not followed ${unread}${failure ? `: ${failure}` : ''}`);
  }
  return [...lagging].map(([node, reason]) => ({ node, reason }));
}

/** Why a run did not do a node's work. An error's own words are left out, since they may quote rows. */
export function failureIn(run: RunSummary | undefined, node: NodeKey): string | undefined {
  const { status, cause } = run?.entities.find(({ entity }) => entity === node) ?? {};
  if (status === 'succeeded') return undefined;
  if (status === 'failed') return `it failed in run ${run?.runId}`;
  return status === 'skipped' && cause
    ? `it was skipped, as ${cause}`
    : 'the run did not finish it';
}
