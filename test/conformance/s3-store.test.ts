import { randomUUID } from 'node:crypto';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { afterAll, beforeAll } from 'vitest';
import { S3Store } from '../../lambdas/store/s3-store.ts';
import { DUMMY_AWS } from '../support/dynalite.ts';
import { storeContract } from '../support/store-contract.ts';
import { startMoto } from './moto.ts';

let moto: Awaited<ReturnType<typeof startMoto>>;
beforeAll(async () => {
  moto = await startMoto();
});
afterAll(() => moto.stop());

storeContract(async () => {
  const client = new S3Client({
    ...DUMMY_AWS,
    endpoint: moto.endpoint,
    responseChecksumValidation: 'WHEN_REQUIRED',
  });
  const Bucket = randomUUID();
  await client.send(new CreateBucketCommand({ Bucket }));
  return new S3Store(client, Bucket, 'lake/');
});
