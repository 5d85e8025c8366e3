// Each write mode is held to a few lines of JavaScript, under any split and order of batches.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { maintainTable } from '../../../lambdas/maintenance/maintain.ts';
import { expectMergeToMatchModel } from '../../support/merge-cases.ts';
import { DELETED, MergeModel } from '../../support/merge-model.ts';
import { files, Project, sql } from '../../support/project.ts';

const RUNS = { seed: 20260101, numRuns: Number(process.env.PROPERTY_RUNS ?? 8) };
const COLUMNS = { id: 'bigint', t: 'integer', v: 'string' };

const fact = fc.record({
  id: fc.integer({ min: 1, max: 3 }),
  t: fc.integer({ min: 1, max: 7 }),
  v: fc.constantFrom('a', 'a', 'b', null, DELETED),
});
const facts = fc.uniqueArray(fact, {
  selector: ({ id, t }) => `${id}/${t}`,
  minLength: 5,
  maxLength: 14,
});

/** Every fact is delivered once or twice, in any of four batches, and a batch may begin a new run. */
const deliveries = facts.chain((all) =>
  fc.record({
    all: fc.constant(all),
    batchesOf: fc.array(fc.array(fc.nat(3), { minLength: 1, maxLength: 2 }), {
      minLength: all.length,
      maxLength: all.length,
    }),
    runAfter: fc.subarray([0, 1, 2]),
  }),
);

const toCsv = (rows) =>
  ['id,t,v', ...rows.map(({ id, t, v }) => `${id},${t},${v ?? ''}`)].join('\n');
const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();
const historyOf = (all, id) => all.filter((row) => row.id === id).sort((a, b) => a.t - b.t);

async function loadAndAccount(p: Project) {
  for (const e of (await p.load()).entities) {
    expect(e.rowsWritten + e.rowsQuarantined + e.rowsSuperseded + e.rowsUnchanged).toBe(e.rowsRead);
    expect(Math.min(e.rowsWritten, e.rowsSuperseded, e.rowsUnchanged)).toBeGreaterThanOrEqual(0);
  }
}

const MODELS = {
  merge: (all) => {
    const model = new MergeModel('t');
    model.merge(all);
    return model.liveRows.map(({ id, t, v }) => [id, t, v]);
  },
  scd2: (all) =>
    [1, 2, 3].flatMap((id) =>
      historyOf(all, id)
        .filter(({ v }, index, history) => index === 0 || v !== history[index - 1].v)
        .map(({ t, v }, index, changes) => [
          id,
          v,
          t,
          changes[index + 1]?.t ?? null,
          !changes[index + 1],
        ])
        .filter(([, v]) => v !== DELETED),
    ),
};
const READ = { merge: 'id, t, v', scd2: 'id, v, valid_from, valid_to, is_current' };

describe.each(['merge', 'scd2'])('%s', (mode) => {
  test('a change feed gives the same table however it arrives, and so does a copy that follows it', () =>
    fc.assert(
      fc.asyncProperty(
        deliveries,
        fc.boolean(),
        async ({ all, batchesOf, runAfter }, partitioned) => {
          const write = {
            mode,
            key: 'id',
            orderBy: 't',
            deleteWhen: `v = '${DELETED}'`,
            ...(partitioned && { partitionBy: 'v' }),
          };
          const copyKey = mode === 'merge' ? ['id'] : ['id', 'valid_from'];
          const p = new Project({
            bronze: { a: files(COLUMNS, { write, step: { maxFiles: 2 } }) },
            silver: {
              copy: sql('from bronze.a', {
                incremental: 'bronze.a',
                write: { mode: 'merge', key: copyKey },
              }),
            },
          });
          for (const batch of [0, 1, 2, 3]) {
            p.land({
              [`${batch}.csv`]: toCsv(
                all.flatMap((row, index) =>
                  batchesOf[index].filter((b) => b === batch).map(() => row),
                ),
              ),
            });
            if (runAfter.includes(batch) || batch === 3) await loadAndAccount(p);
            if (batch === 1)
              await maintainTable(await p.world(), 'bronze:a', 0, { folder: p.path('tmp') });
          }
          for (const table of ['bronze.a', 'silver.copy']) {
            expect(sorted(await p.values(`select ${READ[mode]} from ${table}`))).toEqual(
              sorted(MODELS[mode](all)),
            );
          }
        },
      ),
      RUNS,
    ));

  test('daily snapshots give the same table in any order of arrival', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(
          fc.array(fc.constantFrom('a', 'a', 'b', DELETED), { minLength: 3, maxLength: 3 }),
          { minLength: 4, maxLength: 4 },
        ),
        fc.shuffledSubarray([1, 2, 3, 4], { minLength: 4 }),
        fc.subarray([0, 1, 2]),
        async (days, order, runAfter) => {
          const all = days.flatMap((values, day) =>
            values.map((v, index) => ({ id: index + 1, t: day + 1, v })),
          );
          const write = { mode, key: 'id', whenMissing: mode === 'merge' ? 'delete' : 'close' };
          const p = new Project({
            bronze: { a: files({ id: 'bigint', v: 'string' }, { snapshot: true, write }) },
          });
          for (const [position, day] of order.entries()) {
            const present = all.filter(({ t, v }) => t === day && v !== DELETED);
            p.land({
              [`2026-01-0${day}.csv`]: ['id,v', ...present.map(({ id, v }) => `${id},${v}`)].join(
                '\n',
              ),
            });
            if (runAfter.includes(position) || position === 3) await loadAndAccount(p);
          }
          const read = {
            merge: 'id, day(_snapshot_date), v',
            scd2: 'id, v, day(valid_from), day(valid_to), is_current',
          };
          expect(sorted(await p.values(`select ${read[mode]} from bronze.a`))).toEqual(
            sorted(MODELS[mode](all)),
          );
        },
      ),
      RUNS,
    ));
});

test.each(['t', undefined])(
  "a merge ordered by %s gives the model's rows, counts and ties",
  (orderBy) => expectMergeToMatchModel((definition) => new Project(definition), orderBy),
);

test.each(['append', 'overwrite'])(
  '%s holds every row of every file once, however they arrive',
  (mode) =>
    fc.assert(
      fc.asyncProperty(
        deliveries,
        fc.shuffledSubarray([0, 1, 2, 3], { minLength: 4 }),
        async ({ all, batchesOf, runAfter }, order) => {
          const p = new Project({
            bronze: { a: files(COLUMNS, { write: { mode }, step: { maxFiles: 2 } }) },
            silver: {
              copy: sql('from bronze.a', {
                incremental: 'bronze.a',
                write: { mode: 'append' },
                step: { maxBytes: 1 },
              }),
            },
          });
          for (const [position, batch] of order.entries()) {
            p.land({
              [`${batch}.csv`]: toCsv(all.filter((_, index) => batchesOf[index][0] === batch)),
            });
            if (runAfter.includes(position) || position === 3) await loadAndAccount(p);
          }
          for (const table of ['bronze.a', 'silver.copy']) {
            expect(sorted(await p.query(`select id, t, v from ${table}`))).toEqual(sorted(all));
          }
        },
      ),
      RUNS,
    ),
);
