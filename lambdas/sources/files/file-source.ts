import pMap from 'p-map';
import { UnreadableFileError } from '../../../pipeline/errors.ts';
import { SNAPSHOT_DATE } from '../../../pipeline/names.ts';
import type { FileSourcePlan } from '../../../pipeline/plan.ts';
import { literal } from '../../../pipeline/sql.ts';
import { listSome, shellWord } from '../../../pipeline/text.ts';
import { isKeyed } from '../../../pipeline/traits.ts';
import type { Progress } from '../../lake/table-state.ts';
import type { Batch } from '../../sql/batch.ts';
import { PARALLEL_TRANSFERS, type StoredObject } from '../../store/object-store.ts';
import type { Source, SourceContext, SourceRead } from '../source.ts';
import { TextRows } from '../text/text-rows.ts';
import { latestFolder } from './dated-folders.ts';
import { FileSurveyor } from './file-survey.ts';
import { HashedFile, snapshotDateOf } from './landing.ts';
import type { ConsumedFile } from './manifest.ts';
import { readFiles } from './read-files.ts';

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
      context.landing,
      context.table.store,
      context.realTable.state.skippedFiles,
      plan,
    );
  }

  async hasNew(consumed: Progress): Promise<boolean> {
    if ((await this.pendingFiles(consumed)).length > 0) return true;
    // An overwrite mirrors the landing area, short of emptying itself when all has been archived.
    const mirrors = this.context.entity.write.mode === 'overwrite' && !this.plan.snapshot;
    return (
      mirrors &&
      (await this.surveyor.files()).length > 0 &&
      (await this.surveyor.survey(consumed)).gone.length > 0
    );
  }

  /** An append can retract one file's rows. A merge cannot, as it forgot what they superseded. */
  async reasonToRebuild(consumed: Progress): Promise<string | undefined> {
    const { write } = this.context.entity;
    const mustForget =
      write.mode === 'overwrite' || (isKeyed(write) && this.plan.onReplacedFile === 'replace');
    const { replaced } = await this.surveyor.survey(consumed);
    return mustForget && replaced.size > 0
      ? `${listSome([...replaced])} has new content`
      : undefined;
  }

  async lostInputs(consumed: Progress): Promise<string[]> {
    const skipped = new Set(this.context.table.state.skippedFiles.map(({ key }) => key));
    return (await this.surveyor.survey({ manifests: consumed.manifests })).gone.filter(
      (key) => !skipped.has(key),
    );
  }

  async next(consumed: Progress, upTo?: Progress, mayStream: boolean = false): Promise<SourceRead> {
    const { entity, workspace, landing, info, warn } = this.context;
    const { manifest, replaced, touched } = await this.surveyor.survey(consumed);
    const pending = await this.pendingFiles(consumed, upTo);
    const chosen = this.cut(pending);
    if (!consumed.latestFolder && (await this.surveyor.files()).length === 0)
      warn(`No file matches ${landing.locate(this.plan.glob)}.`);

    const landed = chosen.map((object) => new HashedFile(landing, object));
    const rows = TextRows.create(workspace, this.plan.reading, entity.schemaDrift, warn);
    const { unreadable, stream } = await readFiles(
      landed,
      this.plan,
      rows,
      info,
      mayStream && !this.plan.snapshot,
    );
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

    const toEntry = async (file: HashedFile): Promise<ConsumedFile> => ({
      ...file.object,
      sha256: await file.sha256(),
      setAside: (unreadable.has(file.key) && !replaced.has(file.key)) || undefined,
    });
    const entries = await pMap(landed, toEntry, { concurrency: PARALLEL_TRANSFERS });
    const date = this.plan.snapshot && chosen[0] ? snapshotDateOf(chosen[0].key) : undefined;
    return {
      incoming: this.plan.snapshot ? withSnapshotDate(rows.toBatch(), date) : rows.toBatch(),
      stream,
      progress: {
        latestFolder: latestFolder(this.plan, consumed, chosen, this.context.asOf),
        manifests: await manifest.extend(entries.length > 0 ? [...touched, ...entries] : []),
      },
      done: chosen.length === pending.length,
      idle: chosen.length === 0,
      origin: this.plan.glob,
      ties: 'same-file',
      whole: false,
      // A snapshot with an unreadable part says nothing about which keys have vanished.
      snapshotDates: date && unreadable.size === 0 ? [date] : [],
      files: chosen.map(({ key }) => key),
      retractedFiles: retracts ? replacedNow : [],
      filesSetAside: unreadable.size,
    };
  }

  private async pendingFiles(
    consumed: Progress,
    upTo?: Progress,
  ): Promise<readonly StoredObject[]> {
    const { pending } = await this.surveyor.survey(consumed);
    if (upTo) {
      const unread = new Set(
        (await this.surveyor.survey({ manifests: upTo.manifests })).pending.map(({ key }) => key),
      );
      return pending.filter(({ key }) => !unread.has(key));
    }
    if (!this.plan.snapshot || this.context.entity.write.mode !== 'overwrite') return pending;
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
      bytes += /\.(gz|parquet)$/i.test(key) ? size * SWELLING : size;
      return index > 0 && (bytes > maxBytes || index === maxFiles);
    });
    return end < 0 ? pending : pending.slice(0, end);
  }

  private setAside(key: string, error: UnreadableFileError): void {
    if (this.plan.onBadFile === 'fail') {
      throw new UnreadableFileError(error.message, {
        suggestion: `To go on without it, set onBadFile: 'quarantine', or run: steplake skip ${this.context.entity.key} ${shellWord(key)}`,
        context: error.context,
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
