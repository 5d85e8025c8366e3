import pMap from 'p-map';
import type { FileEntity } from '../../../pipeline/definition.ts';
import { UnreadableFileError } from '../../../pipeline/errors.ts';
import { SNAPSHOT_DATE } from '../../../pipeline/names.ts';
import type { FileSourcePlan } from '../../../pipeline/plan.ts';
import { literal } from '../../../pipeline/sql.ts';
import { listSome, shellWord } from '../../../pipeline/text.ts';
import { isKeyed, ordersByArrival, writeTraits } from '../../../pipeline/traits.ts';
import type { Draft, Progress } from '../../lake/table-state.ts';
import type { Batch } from '../../sql/batch.ts';
import { PARALLEL_TRANSFERS, type StoredObject } from '../../store/object-store.ts';
import {
  declarationOf,
  type LostInput,
  type ReadRequest,
  type Source,
  type SourceContext,
  type SourceRead,
} from '../source.ts';
import { TextRows } from '../text/text-rows.ts';
import { inArrivalOrder, withArrivalOrder } from './arrival-order.ts';
import { latestFolder } from './dated-folders.ts';
import { refuseLeftovers } from './delta-leftovers.ts';
import { mayBePacked } from './file-kinds.ts';
import type { Survey } from './file-survey.ts';
import { FileSurveyor } from './file-survey.ts';
import { HashedFile } from './landing.ts';
import { lostFiles } from './lost-files.ts';
import type { ConsumedFile, Manifest } from './manifest.ts';
import { snapshotDateOf } from './path-dates.ts';
import { readFiles } from './read-files.ts';
import { parseReader } from './read-with-parse.ts';

// Compressed files swell on the worker's disk and in its memory.
const SWELLING = 5;

/** Rows from the files in the landing area. */
export class FileSource implements Source {
  private readonly surveyor: FileSurveyor;

  constructor(
    private readonly context: SourceContext,
    private readonly plan: FileSourcePlan,
  ) {
    this.surveyor = new FileSurveyor(
      context.world.landing,
      context.table.store,
      context.realTable.state.skippedFiles,
      plan,
    );
  }

  async hasNew(consumed: Progress): Promise<boolean> {
    if ((await this.pendingFiles(consumed)).length > 0) return true;
    // An overwrite mirrors the landing area, so a file that leaves it is a change too.
    const mirrors = writeTraits(this.context.entity.write).replacesTable && !this.plan.snapshot;
    return mirrors && (await this.surveyor.survey(consumed)).gone.length > 0;
  }

  async isGone(consumed: Progress): Promise<boolean> {
    const { gone } = await this.surveyor.survey(consumed);
    if (gone.length === 0) return false;
    const left = await this.surveyor.files();
    if (!this.plan.snapshot || left.length === 0) return left.length === 0;
    // An older snapshot takes the place of one that was skipped, but not of one that was archived.
    const skipped = new Set(this.context.realTable.state.skippedFiles.map(({ key }) => key));
    const archived = gone.find((key) => !skipped.has(key));
    return (
      archived !== undefined &&
      left.every(({ key }) => snapshotDateOf(key) < snapshotDateOf(archived))
    );
  }

  async changedUnder({ content, rereading }: Draft): Promise<boolean> {
    const { gone, replaced, manifest } = await this.wholeSurvey(content.progress);
    if (writeTraits(this.context.entity.write).replacesTable) return gone.length > 0;
    if (rereading && replaced.size > 0) return true;
    // A backfill has taken only part of a new file. What it took before is for the guard to judge.
    const published = await this.publishedFiles();
    return [...gone, ...replaced].some(
      (key) => published.get(key)?.sha256 !== manifest.files.get(key)?.sha256,
    );
  }

  /** An append can retract one file's rows. A merge cannot, as it forgot what they superseded. */
  async reasonToRebuild(consumed: Progress): Promise<string | undefined> {
    const { write } = this.context.entity;
    const mustForget =
      writeTraits(write).replacesTable ||
      (isKeyed(write) && this.plan.onReplacedFile === 'replace');
    const { replaced } = await this.surveyor.survey(consumed);
    return mustForget && replaced.size > 0
      ? `${listSome([...replaced])} has new content`
      : undefined;
  }

  async lostInputs(consumed: Progress, readAgain: Progress = {}): Promise<LostInput[]> {
    const { content, state } = this.context.table;
    const replacesTable = content && writeTraits(content.layout).replacesTable;
    return lostFiles(await this.wholeSurvey(consumed), {
      keepsEarlierRows: this.plan.onReplacedFile === 'append' && !replacesTable,
      skipped: state.skippedFiles,
      readAgain: (await this.surveyor.manifest(readAgain.manifests)).files,
    });
  }

  async next({ consumed, upTo, mayStream = false, columns }: ReadRequest): Promise<SourceRead> {
    const { entity, workspace, world, table, info, warn } = this.context;
    const { landing } = world;
    const { manifest, replaced, touched } = await this.surveyor.survey(consumed);
    const byArrival = ordersByArrival(entity.write);
    const pending = await this.inLoadOrder(await this.pendingFiles(consumed, upTo));
    const chosen = this.cut(pending);
    const done = chosen.length === pending.length;
    if (!consumed.latestFolder && (await this.surveyor.files()).length === 0)
      warn(`No file matches ${landing.locate(this.plan.glob)}.`);

    workspace.bytesFetched += chosen.reduce((sum, { size }) => sum + size, 0);
    const landed = chosen.map((object) => new HashedFile(landing, object));
    const rows = new TextRows(workspace, this.plan.reading, entity.schemaDrift, warn, columns);
    const refused = await this.leftoversAmong(chosen, manifest);
    const refusedKeys = new Set(refused.map(({ context }) => context.file));
    const { unreadable, stream } = await readFiles({
      files: landed.filter(({ key }) => !refusedKeys.has(key)),
      refused,
      plan: this.plan,
      rows,
      ownReader:
        this.plan.hasParse &&
        parseReader(await declarationOf<FileEntity>(this.context), this.context.code),
      info,
      mayStream: mayStream && !this.plan.snapshot,
    });
    for (const [key, error] of unreadable) this.setAside(key, error);

    const retracts = this.plan.onReplacedFile === 'replace';
    const replacedNow = chosen
      .map(({ key }) => key)
      .filter((key) => replaced.has(key) && !unreadable.has(key));
    for (const key of replacedNow) {
      const earlier = retracts
        ? 'its earlier rows are retracted'
        : 'its earlier rows stay (see onReplacedFile)';
      warn(`${key} was replaced with new content, which is loaded as new input; ${earlier}.`);
    }

    const published = await this.publishedFiles();
    const toEntry = async (file: HashedFile): Promise<ConsumedFile> => {
      const [{ key }, sha256] = [file, await file.sha256()];
      const known = published.get(key);
      const keptEarlierRows = replaced.has(key) && !(retracts && replacedNow.includes(key));
      return {
        ...file.object,
        sha256,
        setAside: (unreadable.has(key) && !replaced.has(key)) || undefined,
        // A rebuild keeps the order in which the files first arrived.
        seq: known?.sha256 === sha256 ? known.seq : table.nextSeq,
        keptEarlierRows: keptEarlierRows || undefined,
      };
    };
    const entries = await pMap(landed, toEntry, { concurrency: PARALLEL_TRANSFERS });
    const date = this.plan.snapshot && chosen[0] ? snapshotDateOf(chosen[0].key) : undefined;
    const batch = this.plan.snapshot ? withSnapshotDate(rows.toBatch(), date) : rows.toBatch();
    const folder = latestFolder(this.plan, consumed, chosen, this.context.asOf);
    return {
      batch: byArrival ? withArrivalOrder(batch, entries, table.nextSeq) : batch,
      stream,
      progress: {
        // Files in arrival order are not in that of their folders, so the listing may not skip yet.
        latestFolder: byArrival && !done ? consumed.latestFolder : folder,
        manifests: await manifest.extend(entries.length > 0 ? [...touched, ...entries] : []),
      },
      done,
      idle: chosen.length === 0,
      origin: this.plan.glob,
      ties: 'same-file',
      whole: false,
      // A snapshot with an unreadable part says nothing about which keys have vanished.
      snapshotDates: date && unreadable.size === 0 ? [date] : [],
      files: chosen.map(({ key }) => key),
      filesReadBefore: entries
        .filter(
          ({ key, sha256 }) =>
            published.get(key)?.sha256 === sha256 && !published.get(key)?.keptEarlierRows,
        )
        .map(({ key }) => key),
      retractedFiles: retracts ? replacedNow : [],
      filesSetAside: unreadable.size,
    };
  }

  private leftoversAmong(
    chosen: readonly StoredObject[],
    { files }: Manifest,
  ): Promise<UnreadableFileError[]> {
    return refuseLeftovers(this.context.world.landing, {
      glob: this.plan.glob,
      chosen: chosen.map(({ key }) => key),
      loaded: () => [...files.values()].filter(({ setAside }) => !setAside).map(({ key }) => key),
      tableFolders: this.surveyor.tableFolders,
    });
  }

  /** Passes over the bound of `datedFolders`, as what was consumed may lie in any folder. */
  private wholeSurvey({ manifests }: Progress): Promise<Survey> {
    return this.surveyor.survey({ manifests });
  }

  private async publishedFiles(): Promise<ReadonlyMap<string, ConsumedFile>> {
    return (await this.surveyor.manifest(this.context.table.content?.progress.manifests)).files;
  }

  private async inLoadOrder(pending: readonly StoredObject[]): Promise<readonly StoredObject[]> {
    const { entity, table } = this.context;
    if (!ordersByArrival(entity.write) || !table.content) return pending;
    const published = await this.publishedFiles();
    if (!pending.some(({ key }) => published.has(key))) return pending;
    const { replaced } = await this.wholeSurvey(table.content.progress);
    return inArrivalOrder(pending, published, (key) => replaced.has(key));
  }

  private async pendingFiles(
    consumed: Progress,
    upTo?: Progress,
  ): Promise<readonly StoredObject[]> {
    const { pending } = await this.surveyor.survey(consumed);
    if (upTo) {
      const unread = new Set((await this.wholeSurvey(upTo)).pending.map(({ key }) => key));
      return pending.filter(({ key }) => !unread.has(key));
    }
    if (!this.plan.snapshot || !writeTraits(this.context.entity.write).replacesTable)
      return pending;
    // Each snapshot would overwrite the one before, so only the latest matters.
    const dates = (await this.surveyor.files()).map(({ key }) => snapshotDateOf(key));
    const latest = dates.sort().at(-1);
    return pending.filter(({ key }) => snapshotDateOf(key) === latest);
  }

  /** The cut depends on the files alone, so a retry makes the same one. */
  private cut(pending: readonly StoredObject[]): readonly StoredObject[] {
    const [first] = pending;
    if (first && this.plan.snapshot) {
      return pending.filter(({ key }) => snapshotDateOf(key) === snapshotDateOf(first.key));
    }
    const { maxBytes, maxFiles } = this.context.entity.step;
    let bytes = 0;
    const end = pending.findIndex(({ key, size }, index) => {
      bytes += mayBePacked(key) ? size * SWELLING : size;
      return index > 0 && (bytes > maxBytes || index === maxFiles);
    });
    return end < 0 ? pending : pending.slice(0, end);
  }

  private setAside(key: string, error: UnreadableFileError): void {
    if (this.plan.onBadFile === 'fail') {
      throw new UnreadableFileError(error.message, {
        suggestion: `To go on without it, set onBadFile: 'quarantine', or run: steplake skip ${this.context.entity.key} ${shellWord(key)}`,
        context: error.context,
        cause: error.cause,
      });
    }
    this.context.warn(`${error.message} It was set aside in the quarantine.`);
  }
}

function withSnapshotDate({ relation, columns }: Batch, date: string | undefined): Batch {
  return {
    columns: [...columns, { name: SNAPSHOT_DATE, type: 'date' }],
    relation: `(select * replace (struct_insert(__raw, ${SNAPSHOT_DATE} := ${literal(date)}::varchar) as __raw),
      ${literal(date)}::date as ${SNAPSHOT_DATE} from ${relation})`,
  };
}
