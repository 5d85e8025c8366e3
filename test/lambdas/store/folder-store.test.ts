import { expect, test } from 'vitest';
import { FolderStore } from '../../../lambdas/store/folder-store.ts';
import { range, temporaryFolder } from '../../support/project.ts';
import { storeContract } from '../../support/store-contract.ts';

storeContract(async () => new FolderStore(temporaryFolder()));

test('of many writers that race for a key, one wins', async () => {
  const store = new FolderStore(temporaryFolder());
  const results = await Promise.all(range(20, 0).map((n) => store.create('key', String(n))));
  expect(results.filter((result) => result === 'created')).toHaveLength(1);
  expect(Number(await store.get('key'))).toBe(results.indexOf('created'));
});
