import { LINEAGE_COLUMNS, RUN_ID, SEQ } from '../../../pipeline/names.ts';
import type { KeyedWritePlan } from '../../../pipeline/plan.ts';
import { columnList, identifier, literal, literalList, matchedIn } from '../../../pipeline/sql.ts';
import type { Content } from '../../lake/table-state.ts';
import { comparable, hasEqualIn } from '../../sql/comparable.ts';
import { dataColumns } from '../../sql/table-schema.ts';
import { findColumn } from '../../sql/types.ts';
import { rowFiles, sideFiles } from '../stored-files.ts';
import type { Target } from './write-mode.ts';

export interface Rebuilt {
  readonly content: Content;
  /** A table of the observations that open or close a version. */
  readonly turningPoints: string;
  readonly keysClosed: number;
  /** Whether a version is gone, as when a late row moves its start. */
  readonly versionsRemoved: boolean;
}

/** Derives some keys' versions from their observations, and rewrites those that came out changed. */
export async function rebuildVersions(
  target: Target<KeyedWritePlan>,
  keysQuery: string,
): Promise<Rebuilt> {
  const { workspace, content, write } = target;
  const { key } = write;
  const keys = await workspace.table('keys', keysQuery);
  const ofKeys = (rows: string): string =>
    `from ${rows} as stored where ${matchedIn(keys, key, 'stored')}`;
  const observed = await workspace.table(
    'observed',
    ofKeys(await sideFiles(target).scan({ where: [{ key, in: keys }] })),
  );
  const turningPoints = await workspace.table('turning', turningPointsSql(target, observed));

  const versions = await workspace.table(
    'versions',
    `select * replace (${literal(target.runId)} as ${RUN_ID}, ${target.seq} as ${SEQ}),
      __at as valid_from,
      lead(__at) over (partition by ${columnList(key)} order by __at) as valid_to,
      valid_to is null as is_current
    from ${turningPoints} qualify __state is not null`,
  );

  const rows = rowFiles(target);
  const near = await rows.mayHold({ key, in: keys });
  const stored = await workspace.table('stored', ofKeys(await near.scan()));
  const compared = content.columns.filter(({ name }) => !LINEAGE_COLUMNS.includes(name));
  const stale = await workspace.table(
    'stale',
    `from ${stored} as old where not ${hasEqualIn(versions, compared, 'old')}`,
  );
  const identity = [...key, 'valid_from'];
  const { files } = await rows.edit({
    removeWhere: matchedIn(stale, identity, 'stored'),
    among: near,
    add: `from ${versions} as new where not ${hasEqualIn(stored, compared, 'new')}`,
    sortBy: identity,
  });

  const { db } = workspace;
  const current = `(from ${versions} where is_current)`;
  return {
    content: { ...content, files },
    turningPoints,
    keysClosed: await db.count(
      `${stale} as old where is_current and not ${matchedIn(current, key, 'old')}`,
    ),
    versionsRemoved:
      (await db.count(`${stale} as old where not ${matchedIn(versions, identity, 'old')}`)) > 0,
  };
}

/** The events whose `__state`, the tracked values or null for a key that is gone, is a change. */
function turningPointsSql({ content, write }: Target<KeyedWritePlan>, observed: string): string {
  const keys = columnList(write.key);
  const inTime = `(partition by ${keys} order by __at)`;
  const untracked = [...write.key, ...write.orderBy].map(
    (name) => findColumn(content.columns, name)?.name,
  );
  const tracked = dataColumns(content.columns, content.layout).filter(
    ({ name }) => !untracked.includes(name),
  );
  // The key is the same throughout. It is there for a table that has no other column.
  const values = [
    ...tracked.map((column) => comparable(column)),
    identifier(write.key[0] as string),
  ];
  const state = `struct_pack(${values.map((value, index) => `v${index} := ${value}`)})`;

  // A key is gone from the first snapshot after an observation, unless it is seen again by then.
  const gaps = `union all by name
    select ${keys}, __date as __at, 'missing' as __kind
    from (select *, lead(__at) over ${inTime} as __next from ${observed})
    asof join (select unnest(${literalList(content.snapshotDates ?? [])}::date[]) as __date) on __date > __at
    where __next is null or __next > __date`;
  return `
    from (
      select *, case when __kind in ('row', 'returned') then ${state} end as __state
      from (from ${observed} where __kind <> 'held' ${content.snapshotDates ? gaps : ''})
    ) qualify __state is distinct from lag(__state) over ${inTime}`;
}
