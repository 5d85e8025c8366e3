import pMap from 'p-map';
import type { FileSourcePlan } from '../../../pipeline/plan.ts';
import type { Progress, SkippedFile } from '../../lake/table-state.ts';
import {
  compareKeys,
  type ObjectStore,
  PARALLEL_TRANSFERS,
  type StoredObject,
} from '../../store/object-store.ts';
import { listingStart } from './dated-folders.ts';
import { hashFile, listLanding } from './landing.ts';
import { type ConsumedFile, Manifest } from './manifest.ts';
import { snapshotDateOf } from './path-dates.ts';

export interface Survey {
  readonly manifest: Manifest;
  /** New files, and files with new content, in the order in which to load them. */
  readonly pending: readonly StoredObject[];
  /** The pending keys that gave rows before, with other content. */
  readonly replaced: ReadonlySet<string>;
  /** Files that were only touched. Recording their new ETag spares the next rehash. */
  readonly touched: readonly ConsumedFile[];
  /** Keys that gave rows and are no longer in the landing area. */
  readonly gone: readonly string[];
}

type HashedObject = StoredObject & { readonly sha256: string };

/** Compares the landing area with what a table has consumed: by key and content, never by time. */
export class FileSurveyor {
  /** The folders in which its listings met a Delta log. */
  readonly tableFolders = new Set<string>();
  private readonly listings = new Map<string | undefined, Promise<StoredObject[]>>();
  private readonly manifests = new Map<string, Promise<Manifest>>();
  private readonly surveys = new Map<string, Promise<Survey>>();

  constructor(
    private readonly landing: ObjectStore,
    private readonly tableStore: ObjectStore,
    private readonly skipped: readonly SkippedFile[],
    private readonly plan: FileSourcePlan,
  ) {}

  survey(progress: Progress): Promise<Survey> {
    const { manifests = [] } = progress;
    const start = listingStart(this.plan, progress);
    const name = [start, ...manifests].join();
    const survey = this.surveys.get(name) ?? this.compare(manifests, start);
    this.surveys.set(name, survey);
    return survey;
  }

  manifest(parts: readonly string[] = []): Promise<Manifest> {
    const manifest = this.manifests.get(parts.join()) ?? Manifest.read(this.tableStore, parts);
    this.manifests.set(parts.join(), manifest);
    return manifest;
  }

  files(start?: string): Promise<StoredObject[]> {
    const listing =
      this.listings.get(start) ??
      listLanding(this.landing, this.plan.glob, start).then(({ files, tableFolders }) => {
        for (const folder of tableFolders) this.tableFolders.add(folder);
        return this.withoutSkipped(files);
      });
    this.listings.set(start, listing);
    return listing;
  }

  private async compare(manifests: readonly string[], start: string | undefined): Promise<Survey> {
    const [manifest, files] = await Promise.all([this.manifest(manifests), this.files(start)]);
    const suspects = files.filter(
      ({ key, etag }) => (manifest.files.get(key)?.etag ?? etag) !== etag,
    );
    const rehashed = await this.hashed(suspects);
    const isSame = ({ key, sha256 }: HashedObject): boolean =>
      manifest.files.get(key)?.sha256 === sha256;
    const changed = new Set(rehashed.filter((file) => !isSame(file)).map(({ key }) => key));
    const gaveRows = (key: string): boolean => !manifest.files.get(key)?.setAside;

    const pending = files.filter(({ key }) => !manifest.files.has(key) || changed.has(key));
    const present = new Set(files.map(({ key }) => key));
    return {
      manifest,
      pending: this.plan.snapshot ? inDateOrder(pending) : pending,
      replaced: new Set([...changed].filter(gaveRows)),
      touched: rehashed
        .filter(isSame)
        .map((file) => ({ ...(manifest.files.get(file.key) as ConsumedFile), ...file })),
      gone: [...manifest.files.keys()].filter(
        (key) => !present.has(key) && gaveRows(key) && (!start || compareKeys(key, start) > 0),
      ),
    };
  }

  /** A skip holds for the content that the user saw. Once that is fixed, the file loads. */
  private async withoutSkipped(files: StoredObject[]): Promise<StoredObject[]> {
    const skips = new Map(this.skipped.map((skip) => [skip.key, skip]));
    const suspects = await this.hashed(
      files.filter(({ key, etag }) => (skips.get(key)?.etag ?? etag) !== etag),
    );
    const mended = new Set(
      suspects.filter(({ key, sha256 }) => skips.get(key)?.sha256 !== sha256).map(({ key }) => key),
    );
    return files.filter(({ key }) => !skips.has(key) || mended.has(key));
  }

  private hashed(files: readonly StoredObject[]): Promise<HashedObject[]> {
    const withHash = async (file: StoredObject): Promise<HashedObject> => ({
      ...file,
      sha256: await hashFile(this.landing, file),
    });
    return pMap(files, withHash, { concurrency: PARALLEL_TRANSFERS });
  }
}

function inDateOrder(files: readonly StoredObject[]): StoredObject[] {
  const dated = files.map((file) => ({ file, date: snapshotDateOf(file.key) }));
  return dated.sort((a, b) => a.date.localeCompare(b.date)).map(({ file }) => file);
}
