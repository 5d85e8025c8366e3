// The real machine, handlers and ledger. The steps do nothing, since only the bookkeeping is counted.
import assert from 'node:assert/strict';
import { App, Stack } from 'aws-cdk-lib';
import { Steplake } from '../../dist/cdk/index.js';
import { compile } from '../../dist/compiler/compile.js';
import { loadPipeline } from '../../dist/compiler/load-pipeline.js';
import { RunRecords } from '../../dist/lambdas/ledger/run-records.js';
import { NO_ROWS } from '../../dist/pipeline/summary.js';
import { atMost, ratio, Site } from './harness.mjs';

/** Waves of equal size, in which each entity reads its counterpart in the wave before. */
function layered(waves, width) {
  const name = (wave, index) => `entity_${wave}_${index}`;
  const entities = Array.from({ length: waves * width }, (_, number) => {
    const [wave, index] = [Math.floor(number / width), number % width];
    return [
      name(wave, index),
      {
        sql: wave === 0 ? 'select 1 as n' : `from silver.${name(wave - 1, index)}`,
        rules: 'unchecked',
      },
    ];
  });
  return new Site(
    `retry: { attempts: 3 }, silver: ${JSON.stringify(Object.fromEntries(entities))}`,
  );
}

/** Runs, and if any entity is to fail, mends it and redrives. */
async function play(site, { fails = () => false, steps = 1 } = {}) {
  const plan = await compile(await loadPipeline(site.path('pipeline.ts')));
  const tally = { calls: 0, reads: 0, bytes: 0 };
  let mended = false;
  const run = async ({ entity }) => {
    tally.calls++;
    if (!mended && fails(entity))
      return {
        outcome: 'failed',
        error: { name: 'Error', message: 'down', stack: '' },
        permanent: false,
        unconfirmed: false,
      };
    return tally.calls < steps
      ? { outcome: 'more' }
      : { outcome: 'done', report: { counts: NO_ROWS, warnings: [], dataVersion: '1' } };
  };
  const workers = () => ({
    compile: async () => plan,
    giveRows() {},
    acquire: async () => ({ run, release() {} }),
    close: async () => {},
  });
  const weigh = (handler) => async (event, context) => {
    tally.bytes = Math.max(tally.bytes, JSON.stringify(event).length);
    return handler(event, context);
  };
  const intercept = (handlers) =>
    Object.fromEntries(Object.entries(handlers).map(([name, handler]) => [name, weigh(handler)]));

  return site.use(
    async (deployment) => {
      const { ledger } = deployment;
      for (const method of ['get', 'list']) {
        const real = ledger[method].bind(ledger);
        ledger[method] = async (...args) => {
          const found = await real(...args);
          tally.reads += Math.max(1, found?.length ?? 1);
          return found;
        };
      }
      const watcher = { log() {} };
      let summary = await deployment.run({}, watcher);
      mended = true;
      assert.equal(summary.totals.failed, plan.entities.filter(({ key }) => fails(key)).length);
      if (summary.status === 'failed') summary = await deployment.redrive('last', watcher);
      assert.equal(summary.status, 'succeeded');

      const passes = await (await RunRecords.find(ledger, 'last')).passes();
      const ids = new Set(
        passes.flatMap((pass) =>
          [pass, ...(pass.formerOwners ?? [])].map(({ executionId }) => executionId),
        ),
      );
      const executions = await Promise.all(
        [...ids].map((id) => deployment.executions.describe(id)),
      );
      return {
        ...tally,
        executions: ids.size,
        events: Math.max(...executions.map(({ historyEvents }) => historyEvents)),
      };
    },
    { workers, intercept, skipWaits: true },
  );
}

const aTenthOfTheLastWave = (key) => /_9_\d*0$/.test(key);
const whole = (value) => value.toLocaleString('en-US');

function template(site) {
  const app = new App({ outdir: site.path('cdk.out'), context: { 'aws:cdk:bundling-stacks': [] } });
  new Steplake(new Stack(app, 'Bench'), 'Big', {
    entry: site.path('pipeline.ts'),
    schedule: 'rate(1 hour)',
    runOnLanding: true,
  });
  return app.synth().getStackByName('Bench').template;
}

/** These are counts, and the same in every round, so each is taken once. */
export async function orchestration() {
  const [one, eleven] = [await play(layered(1, 1)), await play(layered(1, 11))];
  const eventsEach = (eleven.events - one.events) / 10;
  const thousand = await play(layered(10, 100), { fails: aTenthOfTheLastWave });
  const large = layered(10, 1000);
  const tenThousand = await play(large, { fails: aTenthOfTheLastWave });
  const long = await play(layered(1, 1), { steps: 5000 });
  const stack = template(large);
  assert.ok(tenThousand.executions > 1 && long.executions > 1);
  return [
    // An iteration writes 2 events, its one Task 5, and each other state 2.
    atMost('An entity that succeeds: state transitions', 1 + (eventsEach - 2 - 5) / 2, 5),
    atMost('The same: history events', eventsEach, 15),
    atMost('The same: worker calls', eleven.calls / 11, 1),
    atMost(
      '1,000 entities in ten waves, ten failing, then a redrive: executions',
      thousand.executions,
      1,
    ),
    atMost('The same: history events', thousand.events, 25_000),
    atMost('The same: largest state, in bytes', thousand.bytes, 262_144),
    ratio(
      '10,000 entities likewise: ledger records read, against 1,000',
      tenThousand.reads,
      thousand.reads,
      11,
      whole,
    ),
    atMost(
      `The same: history events in the fullest of its ${tenThousand.executions} executions`,
      tenThousand.events,
      25_000,
    ),
    atMost('The same: resources in the template', Object.keys(stack.Resources).length, 500),
    atMost('The same: bytes in the template', JSON.stringify(stack, null, 1).length, 1e6),
    atMost(
      `One entity of 5,000 steps: history events in the fullest of its ${long.executions} executions`,
      long.events,
      25_000,
    ),
  ];
}
