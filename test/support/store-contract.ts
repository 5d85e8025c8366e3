import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import pMap from 'p-map';
import { expect, test } from 'vitest';
import { claim, isMissingObject, type ObjectStore } from '../../lambdas/store/object-store.ts';
import { range, temporaryFolder } from './project.ts';

/** What the rest of the code assumes of any store. */
export function storeContract(newStore: () => Promise<ObjectStore>) {
  const keysOf = async (listing) => (await listing).map(({ key }) => key);

  test('a key is created once, and the loser changes nothing', async () => {
    const store = await newStore();
    expect(await store.get('a/b')).toBeUndefined();
    expect([await store.create('a/b', 'first'), await store.create('a/b', 'second')]).toEqual([
      'created',
      'exists',
    ]);
    expect(String(await store.get('a/b'))).toBe('first');
    expect([await claim(store, 'a/b', 'first'), await claim(store, 'a/b', 'second')]).toEqual([
      true,
      false,
    ]);
  });

  test('a listing is whole and in byte order past 1,000 keys, and so is a delete', async () => {
    const store = await newStore();
    const keys = range(1005, 1000).map((n) => `many/${n}`);
    await pMap([...keys, 'many-more', 'other/1'], (key) => store.put(key, 'x'), {
      concurrency: 16,
    });
    expect(await keysOf(store.list('many/'))).toEqual(keys);
    expect(await keysOf(store.list('many', 'many/2002'))).toEqual(['many/2003', 'many/2004']);
    await store.delete([...keys, 'never/there']);
    expect(await keysOf(store.list(''))).toEqual(['many-more', 'other/1']);
  });

  test('a folder is listed by name, copied from, and deleted without its namesakes', async () => {
    const store = await newStore();
    for (const key of ['t/a/1', 't/a/deep/2', 't/ab/1', 't/file']) await store.put(key, key);
    await store.copy('t/a/deep/2', 't/c/é +%2');
    expect([await store.folders('t/'), await store.folders('none/')]).toEqual([
      ['a', 'ab', 'c'],
      [],
    ]);
    await store.deleteFolder('t/a/');
    expect(await keysOf(store.list(''))).toEqual(['t/ab/1', 't/c/é +%2', 't/file']);
    // Two migrations of one table may make the same copy.
    await store.copy('t/file', 'again');
    await Promise.all([store.copy('t/c/é +%2', 'again'), store.copy('t/c/é +%2', 'again')]);
    await expect(store.copy('never/there', 'again')).rejects.toSatisfy(isMissingObject);
    expect(String(await store.get('again'))).toBe('t/a/deep/2');
  });

  test('awkward keys come back as they went in', async () => {
    const store = await newStore();
    const keys = ['100%25', 'a b+c', 'd/\'"*?&#', 'é/日本'];
    for (const key of keys) await store.put(key, key);
    expect(await keysOf(store.list(''))).toEqual(keys);
    for (const key of keys) expect(String(await store.get(key))).toBe(key);
  });

  test('a range includes its start and not its end', async () => {
    const store = await newStore();
    await store.put('a', '0123456789');
    expect([await store.getRange('a', 2, 5), await store.getRange('a', 9, 10)].map(String)).toEqual(
      ['234', '9'],
    );
    await expect(store.getRange('b', 0, 1)).rejects.toSatisfy(isMissingObject);
  });

  test('a file of several parts survives the round trip', async () => {
    const [store, folder, bytes] = [await newStore(), temporaryFolder(), randomBytes(33 * 2 ** 20)];
    writeFileSync(join(folder, 'up'), bytes);
    await store.upload('big', join(folder, 'up'));
    await store.download('big', join(folder, 'down'));
    expect(readFileSync(join(folder, 'down')).equals(bytes)).toBe(true);
  });

  test.each([0, 20 * 2 ** 20 + 1])(
    'an object of %i bytes is read whole and in order',
    async (size) => {
      const store = await newStore();
      const body = Buffer.alloc(size, 'seven b');
      await store.put('a', body);
      const [listed] = await store.list('a');
      expect((await buffer(await store.open(listed))).equals(body)).toBe(true);
    },
  );

  test('an object that changed since it was listed cannot be read as the old one', async () => {
    const store = await newStore();
    await store.put('a', 'old');
    const [listed] = await store.list('a');
    const read = async () => String(await buffer(await store.open(listed)));
    expect(await read()).toBe('old');
    await store.put('a', 'newer');
    await expect(read()).rejects.toThrow(/changed while|pre-?condition/i);
  });
}
