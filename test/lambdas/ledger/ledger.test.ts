import { describe, expect, onTestFinished, test } from 'vitest';
import { createOnce, update } from '../../../lambdas/ledger/ledger.ts';
import { LmdbLedger } from '../../../lambdas/ledger/lmdb-ledger.ts';
import { useDynalite } from '../../support/dynalite.ts';
import { range, temporaryFolder } from '../../support/project.ts';

const dynamo = useDynalite();
const key = (id: string, partition = 'p') => ({ partition, id });

async function newLmdb() {
  const ledger = new LmdbLedger(temporaryFolder());
  onTestFinished(() => ledger.close());
  return ledger;
}

describe.each([
  ['LMDB', newLmdb],
  ['DynamoDB', dynamo.newLedger],
])('%s', (_name, newLedger) => {
  test('a record is created once', async () => {
    const ledger = await newLedger();
    expect(await createOnce(ledger, key('a'), { n: 1 })).toEqual({
      created: true,
      value: { n: 1 },
    });
    expect(await createOnce(ledger, key('a'), { n: 2 })).toEqual({
      created: false,
      value: { n: 1 },
    });
  });

  test('racing updates lose none', async () => {
    const ledger = await newLedger();
    await Promise.all(
      range(10).map(() => update(ledger, key('a'), ({ n } = { n: 0 }) => ({ n: n + 1 }))),
    );
    expect(await ledger.get(key('a'))).toEqual({ id: 'a', revision: 10, value: { n: 10 } });
  });

  test('a listing keeps to its partition and prefix, in either order, past a page of 1 MB', async () => {
    const ledger = await newLedger();
    const ids = range(8).map((n) => `b#${n}`);
    for (const id of [...ids, 'a', 'c'])
      await ledger.compareAndSet(key(id), 0, { text: 'x'.repeat(300_000) });
    await ledger.compareAndSet(key('b#0', 'p2'), 0, {});
    const list = async (options) => (await ledger.list('p', 'b#', options)).map(({ id }) => id);
    expect(await list()).toEqual(ids);
    expect(await list({ descending: true, limit: 6 })).toEqual(ids.toReversed().slice(0, 6));
  });

  test('a record from a newer release is refused, not misread', async () => {
    const ledger = await newLedger();
    await ledger.compareAndSet(key('a'), 0, { format: 2 });
    await expect(ledger.get(key('a'))).rejects.toThrow('Upgrade steplake');
  });
});
