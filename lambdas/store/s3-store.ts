import { createReadStream, createWriteStream } from 'node:fs';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  CopyObjectCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  type ListObjectsV2CommandInput,
  type ListObjectsV2CommandOutput,
  PutObjectCommand,
  paginateListObjectsV2,
  type S3Client,
  type S3ServiceException,
} from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import { pMapIterable } from 'p-map';
import { PipelineExecutionError } from '../../pipeline/errors.ts';
import {
  isMissingObject,
  type ListedObject,
  type ObjectStore,
  type StoredObject,
} from './object-store.ts';

const KEYS_PER_DELETE = 1000;
const PART_BYTES = 16 * 2 ** 20;
const DOWNLOAD_PART_BYTES = 8 * 2 ** 20;
const PARTS_AT_ONCE = 4;
const TRIES_ON_CONFLICT = 6;

export class S3Store implements ObjectStore {
  constructor(
    private readonly client: S3Client,
    private readonly bucket: string,
    /** Empty, or ends with a slash. */
    private readonly root: string = '',
  ) {}

  locate(key: string): string {
    return `s3://${this.bucket}/${this.root}${key}`;
  }

  async list(prefix: string, startAfter?: string): Promise<ListedObject[]> {
    const found: ListedObject[] = [];
    for await (const page of this.pages(prefix, {
      StartAfter: startAfter && this.root + startAfter,
    })) {
      for (const { Key = '', Size = 0, ETag = '', LastModified } of page.Contents ?? []) {
        // The console makes an empty object for each folder.
        if (Key.endsWith('/')) continue;
        found.push({
          key: Key.slice(this.root.length),
          size: Size,
          etag: ETag,
          modifiedAt: Number(LastModified),
        });
      }
    }
    return found;
  }

  async folders(prefix: string): Promise<string[]> {
    const names: string[] = [];
    for await (const { CommonPrefixes = [] } of this.pages(prefix, { Delimiter: '/' })) {
      names.push(
        ...CommonPrefixes.map(({ Prefix = '' }) =>
          Prefix.slice(this.root.length + prefix.length, -1),
        ),
      );
    }
    return names;
  }

  async get(key: string): Promise<Buffer | undefined> {
    try {
      return Buffer.concat(
        await (
          (await this.client.send(new GetObjectCommand(this.address(key)))).Body as Readable
        ).toArray(),
      );
    } catch (error) {
      if (isMissingObject(error)) return undefined;
      throw error;
    }
  }

  async getRange(key: string, start: number, end: number): Promise<Buffer> {
    const Range = `bytes=${start}-${end - 1}`;
    const { Body } = await this.client.send(new GetObjectCommand({ ...this.address(key), Range }));
    return Buffer.concat(await (Body as Readable).toArray());
  }

  async open({ key, etag }: StoredObject): Promise<AsyncIterable<Buffer>> {
    return this.inParts(key, etag);
  }

  async create(key: string, body: string | Uint8Array): Promise<'created' | 'exists'> {
    for (let tries = 1; ; tries++) {
      try {
        await this.client.send(
          new PutObjectCommand({ ...this.address(key), Body: body, IfNoneMatch: '*' }),
        );
        return 'created';
      } catch (error) {
        const status = (error as S3ServiceException).$metadata?.httpStatusCode;
        if (status === 412) return 'exists';
        // 409 means that another write of the key is under way, and it may yet fail.
        if (status !== 409 || tries === TRIES_ON_CONFLICT) throw error;
        await sleep(Math.random() * 25 * 2 ** tries);
      }
    }
  }

  async put(key: string, body: string | Uint8Array): Promise<void> {
    await this.client.send(new PutObjectCommand({ ...this.address(key), Body: body }));
  }

  async upload(key: string, path: string): Promise<void> {
    const params = { ...this.address(key), Body: createReadStream(path) };
    await new Upload({ client: this.client, params, partSize: PART_BYTES }).done();
  }

  async download(key: string, path: string): Promise<void> {
    await pipeline(await this.inParts(key), createWriteStream(path));
  }

  async delete(keys: readonly string[]): Promise<void> {
    for (let start = 0; start < keys.length; start += KEYS_PER_DELETE) {
      const batch = keys.slice(start, start + KEYS_PER_DELETE);
      const Objects = batch.map((key) => ({ Key: this.root + key }));
      const { Errors: [refused] = [] } = await this.client.send(
        new DeleteObjectsCommand({ Bucket: this.bucket, Delete: { Objects, Quiet: true } }),
      );
      // S3 answers 200 even when it refuses every key.
      if (refused) {
        throw new PipelineExecutionError(`S3 did not delete ${refused.Key}: ${refused.Code}.`);
      }
    }
  }

  async copy(from: string, to: string): Promise<void> {
    const CopySource = `${this.bucket}/${this.root}${from}`
      .split('/')
      .map(encodeURIComponent)
      .join('/');
    // Copying tags would take permissions of its own.
    await this.client.send(
      new CopyObjectCommand({ ...this.address(to), CopySource, TaggingDirective: 'REPLACE' }),
    );
  }

  async deleteFolder(prefix: string): Promise<void> {
    await this.delete((await this.list(prefix)).map(({ key }) => key));
  }

  private pages(
    prefix: string,
    options: Partial<ListObjectsV2CommandInput>,
  ): AsyncIterable<ListObjectsV2CommandOutput> {
    return paginateListObjectsV2(
      { client: this.client },
      { ...options, Bucket: this.bucket, Prefix: this.root + prefix },
    );
  }

  /** Yields an object's parts in order. The first gives the size, and the ETag that the rest must match. */
  private async inParts(key: string, etag?: string): Promise<AsyncIterable<Buffer>> {
    const part = async (
      start: number,
      IfMatch: string | undefined,
    ): Promise<{ chunks: Buffer[]; size: number; etag?: string }> => {
      const Range = `bytes=${start}-${start + DOWNLOAD_PART_BYTES - 1}`;
      const { Body, ContentRange, ETag } = await this.client.send(
        new GetObjectCommand({ ...this.address(key), IfMatch, Range }),
      );
      return {
        chunks: await (Body as Readable).toArray(),
        size: Number(ContentRange?.split('/')[1] ?? 0),
        etag: ETag,
      };
    };
    const first = await part(0, etag).catch((error: unknown) => {
      // An empty object has no range to give.
      if ((error as S3ServiceException).$metadata?.httpStatusCode === 416)
        return { chunks: [], size: 0, etag };
      throw error;
    });

    const starts = Array.from(
      { length: Math.ceil(first.size / DOWNLOAD_PART_BYTES) },
      (_, index) => index * DOWNLOAD_PART_BYTES,
    );
    const parts = pMapIterable(starts, (start) => (start === 0 ? first : part(start, first.etag)), {
      concurrency: PARTS_AT_ONCE,
    });
    return (async function* () {
      for await (const { chunks } of parts) yield* chunks;
    })();
  }

  private address(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.bucket, Key: this.root + key };
  }
}
