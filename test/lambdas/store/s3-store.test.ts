// Faults that no emulator produces. Each reply is the one that the SDK gives up with.
import {
  DeleteObjectsCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { mockClient } from 'aws-sdk-client-mock';
import { expect, test } from 'vitest';
import { S3Store } from '../../../lambdas/store/s3-store.ts';
import { UNREACHABLE_AWS } from '../../support/dynalite.ts';
import { Project, pull } from '../../support/project.ts';

const refuse = (httpStatusCode: number, name: string) =>
  Promise.reject(Object.assign(new Error(name), { name, $metadata: { httpStatusCode } }));

function mockedStore() {
  const client = new S3Client(UNREACHABLE_AWS);
  return { s3: mockClient(client), store: new S3Store(client, 'bucket') };
}

/** Loads one row. Its commits go through S3Store, and the first ones meet the given faults. */
async function loadWith(...faults) {
  const project = new Project({
    retry: { attempts: 2, baseWaitSeconds: 0 },
    bronze: { a: pull(() => [1]) },
  });
  const { s3, store } = mockedStore();
  project.wrapLake = (lake) => {
    s3.on(PutObjectCommand, { IfNoneMatch: '*' }).callsFake(({ Key, Body }) => {
      const put = async () =>
        (await lake.create(Key, Body)) === 'created' || refuse(412, 'PreconditionFailed');
      return Key.includes('_delta_log') && faults.length > 0 ? faults.shift()(put) : put();
    });
    return Object.assign(Object.create(lake), { create: (key, body) => store.create(key, body) });
  };
  const [{ attempts, rowsWritten }] = (await project.load()).entities;
  return {
    attempts,
    rowsWritten,
    ids: await project.column('select id from bronze.a'),
    faultsLeft: faults.length,
    log: project.log,
  };
}

const once = { rowsWritten: 1, ids: [1], faultsLeft: 0 };

test('409: a racing write is waited out, and uses no attempt', async () => {
  const conflict = () => refuse(409, 'ConditionalRequestConflict');
  expect(await loadWith(conflict, conflict)).toMatchObject({ ...once, attempts: 1 });
});

test('412: a commit that the SDK sent twice does not lose to itself', async () => {
  expect(await loadWith((put) => put().then(put))).toMatchObject({ ...once, attempts: 1 });
});

test('503: the attempt fails with the original error, and the next one commits', async () => {
  expect(await loadWith(() => refuse(503, 'SlowDown'))).toMatchObject({
    ...once,
    attempts: 2,
    log: expect.stringContaining('SlowDown'),
  });
});

test('a commit that landed, though every reply was lost, is the success that it was', async () => {
  expect(await loadWith((put) => put().then(() => refuse(500, 'InternalError')))).toMatchObject({
    ...once,
    attempts: 1,
  });
});

test('a listing goes on past a short or empty page', async () => {
  const { s3, store } = mockedStore();
  s3.on(ListObjectsV2Command)
    .resolvesOnce({ Contents: [{ Key: 'a' }], NextContinuationToken: '1' })
    .resolvesOnce({ NextContinuationToken: '2' })
    .resolvesOnce({ Contents: [{ Key: 'b' }] });
  expect((await store.list('')).map(({ key }) => key)).toEqual(['a', 'b']);
});

test('a delete that is refused inside a 200 is an error', async () => {
  const { s3, store } = mockedStore();
  s3.on(DeleteObjectsCommand).resolves({ Errors: [{ Key: 'a', Code: 'AccessDenied' }] });
  await expect(store.delete(['a'])).rejects.toThrow('S3 did not delete a: AccessDenied');
});
