import { expect, test } from 'vitest';
import { decideLoad, mustRedo } from '../../../lambdas/step/decide-load.ts';

const [EARLIER, NOW] = ['2026-01-01T00:00:00.000Z', '2026-02-01T00:00:00.000Z'];
const APPEND = { mode: 'append', partitionBy: [] };
const OVERWRITE = { mode: 'overwrite', partitionBy: [] };
const RANGE = { from: EARLIER };

const entity = (more = {}) => ({
  key: 'bronze:a',
  source: { kind: 'files' },
  write: APPEND,
  definitionHash: 'today',
  timeColumn: 't',
  timeReadings: { t: ['zoned'] },
  ...more,
});
const content = (more = {}) => ({
  files: [{}],
  sideFiles: [],
  quarantine: [],
  progress: {},
  layout: APPEND,
  definitionHash: 'today',
  asOf: EARLIER,
  ...more,
});
const decide = ({ run = {}, ...facts }) =>
  decideLoad({
    entity: entity(),
    published: content(),
    now: Date.parse(NOW),
    ...facts,
    run: { mode: 'incremental', asOf: NOW, ...run },
  });

const overwrite = {
  entity: entity({ write: OVERWRITE }),
  published: content({ layout: OVERWRITE }),
};
const extractor = entity({ source: { kind: 'extract' } });
const redefined = (more = {}) => content({ definitionHash: 'old', ...more });
const joined = { kind: 'sql', incremental: 'bronze:b', reads: ['bronze:b', 'bronze:c'] };

test.each([
  ['no table', { published: undefined }, 'create'],
  ['nothing new', {}, 'nothing to do'],
  ['new input', { hasNew: true }, 'add'],
  ['a draft, before all else', { draft: {}, finished: true }, 'continue'],
  ['a finished load', { finished: true, hasNew: true }, 'nothing to do'],
  ['a mended load', { beforeThisRun: { content: content() } }, 'redo'],
  ['a mended first load', { beforeThisRun: {} }, 'create'],
  ['initial over rows', { run: { mode: 'initial' } }, 'refuse'],
  [
    "initial over its own run's rows",
    { run: { mode: 'initial' }, receipt: {}, hasNew: true },
    'add',
  ],
  ['a refresh', { run: { mode: 'full-refresh' } }, 'refresh'],
  ["the source's reason, in a backfill too", { reasonToRebuild: 'x', run: RANGE }, 'rebuild'],
  [
    'another layout',
    { published: content({ layout: { ...APPEND, partitionBy: ['p'] } }) },
    'refuse',
  ],
  [
    'a new definition over no rows',
    { published: redefined({ files: [], layout: OVERWRITE }) },
    'create',
  ],
  [
    'the same, with a cursor to keep',
    { published: redefined({ files: [], progress: { cursor: 1 } }), hasNew: true },
    'add',
  ],
  ['a range', { run: RANGE }, 'backfill'],
  [
    'a range with no timeColumn',
    { run: RANGE, entity: entity({ timeColumn: undefined }) },
    'nothing to do',
  ],
  [
    'a range whose time is read alike',
    { run: RANGE, published: redefined({ timeReadings: { t: 'zoned' } }) },
    'backfill',
  ],
  [
    'a range whose time is read otherwise',
    { run: RANGE, published: redefined({ timeReadings: { t: 'utc' } }) },
    'rebuild',
  ],
  [
    'a range of a table that was once read otherwise',
    { run: RANGE, published: content({ mixesDefinitions: true, timeReadings: {} }) },
    'rebuild',
  ],
  [
    'a range whose time may come from a join',
    { run: RANGE, entity: entity({ source: joined }) },
    'rebuild',
  ],
  ['a range of files in format 1', { run: RANGE, published: redefined() }, 'backfill'],
  ['an overwrite with nothing new', overwrite, 'nothing to do'],
  ['an overwrite in a backfill', { ...overwrite, run: RANGE }, 'overwrite'],
  [
    'an overwrite whose input is gone',
    { ...overwrite, run: RANGE, hasNew: true, inputIsGone: true },
    'nothing to do',
  ],
  ['an overwrite of what was an append', { ...overwrite, published: content() }, 'refuse'],
  ['a pull for an earlier time', { entity: extractor, run: { asOf: '2025-01-01' } }, 'superseded'],
  [
    'the same in a backfill',
    { entity: extractor, run: { asOf: '2025-01-01', ...RANGE } },
    'backfill',
  ],
  [
    'a pull after a mistyped future time',
    { entity: extractor, published: content({ asOf: '2962-01-01' }), hasNew: true },
    'add',
  ],
])('%s', (_name, facts, kind) => {
  expect(decide(facts).kind).toBe(kind);
});

test('a new definition warns whether or not there is work', () => {
  for (const hasNew of [true, false])
    expect(decide({ published: redefined(), hasNew }).warning).toContain(
      '--mode full-refresh --select bronze:a',
    );
  expect(decide({ hasNew: true }).warning).toBeUndefined();
});

test('a finished load is done again only where that replaces its first try', () => {
  const redo = (more, mode, hash, inputsChanged = false) =>
    mustRedo({ entity: entity(more), run: { mode } }, { definitionHash: hash }, inputsChanged);
  expect([
    redo({}, 'incremental', 'old'),
    redo({}, 'full-refresh', 'old'),
    redo({ write: OVERWRITE }, 'incremental', 'old'),
    redo({ write: OVERWRITE }, 'incremental', 'today'),
    redo({ source: joined }, 'incremental', 'today', true),
  ]).toEqual([false, true, true, false, true]);
});
