// The pipeline of the scenarios. A test steers its sources by making files in the folder CONTROL.
import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { definePipeline } from 'steplake';

const isSet = (flag: string) => existsSync(`${process.env.CONTROL}/${flag}`);

const source = (name: string, before: (attempt: number) => unknown, options = {}) => ({
  async *extract({ attempt }) {
    appendFileSync(`${process.env.CONTROL}/${name}.calls`, `${Date.now()}\n`);
    await before(attempt);
    yield [{ id: attempt }];
  },
  columns: { id: 'bigint' },
  rules: { has_id: 'id is not null' },
  ...options,
});

function failIf(condition: boolean) {
  if (condition) throw new TypeError('the source is down');
}

const down = (name: string) =>
  source(name, () => failIf(!isSet('mended')), { retry: { attempts: 2, baseWaitSeconds: 1 } });

export default definePipeline({
  name: 'scenarios',
  maxConcurrency: 1,
  bronze: {
    orders: {
      files: 'orders/*.csv',
      columns: { id: 'bigint', v: 'string' },
      rules: { has_id: 'id is not null' },
      step: { maxFiles: 1 },
    },
    flaky: source('flaky', (attempt) => failIf(isSet('flaky') && attempt < 3), {
      retry: { attempts: 3, baseWaitSeconds: 1 },
    }),
    spins: source(
      'spins',
      (attempt) => {
        while (isSet('spin') && attempt === 1);
      },
      { timeoutMinutes: 0.15, retry: { attempts: 2, baseWaitSeconds: 0 } },
    ),
    crashes: source('crashes', (attempt) => isSet('crash') && attempt === 1 && sleep(600_000), {
      retry: { attempts: 2, baseWaitSeconds: 1 },
    }),
    held: source('held', async () => {
      while (isSet('hold')) await sleep(50);
    }),
    down1: down('down1'),
    down2: down('down2'),
    down3: down('down3'),
  },
  silver: {
    orders: {
      sql: 'from bronze.orders',
      incremental: 'bronze.orders',
      write: { mode: 'merge', key: 'id' },
      rules: 'unchecked',
    },
    after_down: { sql: 'from bronze.down1', rules: 'unchecked' },
  },
});
