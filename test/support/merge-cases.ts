// Seeded cases that hold an engine's merge to `MergeModel`. Each case is one key of the same few
// batches, because starting a Spark job takes far longer than merging them all.
import fc from 'fast-check';
import { expect } from 'vitest';
import { DELETED, MergeModel } from './merge-model.ts';
import { files, type Project, sql } from './project.ts';

const SEED = 20260101;
const BATCHES = [0, 1, 2];
const REFUSED = 'bad';

const object = fc.constantFrom(
  { a: 1, b: 2 },
  { a: 1, b: 2 },
  { a: 1, b: 2 },
  { a: 2, b: 1 },
  null,
);
const fact = fc.record({
  t: fc.constantFrom(null, 1, 2, 3),
  v: fc.constantFrom('a', 'a', 'b', null, DELETED, DELETED, REFUSED),
  doc: object,
  tags: object,
});

/** A key's rows in each batch. They are drawn from a few facts, so that many are late or repeats. */
const history = fc.array(fact, { minLength: 2, maxLength: 4 }).chain((facts) =>
  fc.array(fc.array(fc.constantFrom(...facts), { maxLength: 3 }), {
    minLength: BATCHES.length,
    maxLength: BATCHES.length,
  }),
);

const passes = ({ id, v }) => id !== null && v !== REFUSED;

/** One tie would fail the whole batch, so the histories that hold one are left out. */
function generateBatches(orderBy) {
  const histories = fc
    .sample(history, { seed: SEED, numRuns: 1500 })
    .map((batches, index) => batches.map((rows) => rows.map((row) => ({ id: index + 1, ...row }))))
    .filter((batches) => {
      const model = new MergeModel(orderBy);
      return batches.every((rows) => !('ambiguousKey' in model.merge(rows.filter(passes))));
    });
  const keyless = { id: null, t: 1, v: 'a', doc: null, tags: null };
  return BATCHES.map((batch) => [...histories.flatMap((batches) => batches[batch]), keyless]);
}

/** Every other line has its objects' keys in reverse, and other spacing. */
function toJsonLines(rows) {
  const respelled = (value) =>
    JSON.stringify(Object.fromEntries(Object.entries(value).reverse()), null, 1);
  const lines = rows.map((row, index) => {
    const spell = index % 2 === 0 ? JSON.stringify : respelled;
    return { ...row, doc: row.doc && spell(row.doc), tags: row.tags && spell(row.tags) };
  });
  return lines.map((line) => JSON.stringify(line)).join('\n');
}

const AS_MAP = 'tags::map(varchar, integer)';

/** `doc` reaches the merge as JSON, and `tags` both as a map and as a map in a list of structs. */
function definition(orderBy, engine) {
  return {
    bronze: {
      changes: files({ id: 'bigint', t: 'integer', v: 'string', doc: 'json', tags: 'json' }),
    },
    silver: {
      changes: sql(
        `select id, t, v, doc, ${AS_MAP} as tags, [{ tags: ${AS_MAP} }] as nested from bronze.changes`,
        {
          incremental: 'bronze.changes',
          write: { mode: 'append' },
        },
      ),
    },
    gold: {
      merged: sql('select id, t, v, doc, tags, nested from silver.changes', {
        incremental: 'silver.changes',
        write: { mode: 'merge', key: 'id', orderBy, deleteWhen: `v = '${DELETED}'` },
        rules: { sound: `v is distinct from '${REFUSED}'` },
        threshold: 0,
        ...engine,
      }),
    },
  };
}

async function storedRows(project: Project) {
  const rows = await project.query(
    'select id, t, v, doc::varchar as doc, to_json(tags)::varchar as tags from gold.merged order by id',
  );
  return rows.map((row) => ({ ...row, doc: JSON.parse(row.doc), tags: JSON.parse(row.tags) }));
}

/** `engine` has the entity's options that choose one. */
export async function expectMergeToMatchModel(
  createProject: (definition) => Project,
  orderBy: 't' | undefined,
  engine = {},
) {
  const project = createProject(definition(orderBy, engine));
  const model = new MergeModel(orderBy);
  const refused = [];

  for (const [index, batch] of generateBatches(orderBy).entries()) {
    const run = await project.land({ [`${index}.jsonl`]: toJsonLines(batch) }).load();
    const failing = batch.filter((row) => !passes(row));
    const counts = model.merge(batch.filter(passes));
    refused.push(...failing);

    // Once rows are stored, the cases must reach every outcome.
    if (index > 0) expect(Math.min(...Object.values(counts))).toBeGreaterThan(10);
    expect(run.of('gold:merged')).toMatchObject({
      ...counts,
      rowsRead: batch.length,
      rowsQuarantined: failing.length,
    });
    expect(await storedRows(project)).toEqual(model.liveRows);
    const held = await project.values(
      'select id::bigint, t::integer, v from quarantine.gold_merged',
    );
    expect(held.sort()).toEqual(refused.map(({ id, t, v }) => [id, t, v]).sort());
  }

  // A refused batch stays pending, and the error names the least key. So each tie has a lesser key than the last.
  const twin = { id: 0, t: null, v: 'a', doc: { a: 1, b: 2 }, tags: null };
  const withinBatch = [twin, { ...twin, doc: { a: 2, b: 1 } }];
  const withTombstone = [{ ...model.tombstones[0], v: 'a' }];
  const pending = [];
  for (const tie of orderBy ? [withTombstone, withinBatch] : [withinBatch]) {
    pending.push(...tie);
    const run = await project.land({ [`tie-${tie[0].id}.jsonl`]: toJsonLines(tie) }).run();
    expect(model.merge(pending)).toEqual({ ambiguousKey: tie[0].id });
    expect(run.of('gold:merged').error).toMatchObject({
      name: 'AmbiguousKeyError',
      message: expect.stringMatching(new RegExp(`the key id = ${tie[0].id}\\b`)),
    });
    expect(await storedRows(project)).toEqual(model.liveRows);
  }
}
