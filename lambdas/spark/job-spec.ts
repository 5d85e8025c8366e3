// What `driver.py` is told, and what it answers. Neither holds rows, but for a few samples.
import {
  CARRIED_LINEAGE,
  type EntityKey,
  LINEAGE_COLUMNS,
  SEQ,
  tableName,
} from '../../pipeline/names.ts';
import { bindParams } from '../../pipeline/params.ts';
import { isKeyed, type SqlSourcePlan } from '../../pipeline/plan.ts';
import { markerValues, withMarkers } from '../../pipeline/spark-sql.ts';
import {
  type Column,
  type DataFile,
  keyOfFile,
  numericBounds,
  toSchemaString,
} from '../lake/delta-actions.ts';
import type { SourceRead } from '../sources/source.ts';
import type { Load, LoadContext } from '../step/plan-load.ts';
import { storedColumns } from '../step/target.ts';
import type { ObjectStore } from '../store/object-store.ts';
import { type Reason, SAMPLES_SHOWN, WORST_SHOWN } from '../write/evidence.ts';
import { tieWinner } from '../write/modes/merge.ts';

export interface JobFile {
  /** From the job's folder. */
  readonly key: string;
  readonly size: number;
  readonly rows: number;
  readonly partitionValues: DataFile['partitionValues'];
  /** By column, as text. */
  readonly statistics: Readonly<Record<string, Readonly<Record<string, string>>>>;
}

/** The job stops at the first thing that would refuse the step, and the fields after it are absent. */
export interface JobResult {
  readonly applicationId: string;
  readonly seconds: number;
  readonly error?: { readonly message: string; readonly permanent: boolean };
  /** Of the query, as a Delta schema. */
  readonly schema?: string;
  readonly checked?: {
    readonly rowsRead: number;
    readonly rowsFailed: number;
    readonly breaches: readonly { rule: string; rows: number }[];
    readonly reasons: readonly (Reason & { samples: Record<string, unknown>[] })[];
  };
  readonly ambiguousKey?: readonly unknown[];
  readonly written?: {
    readonly files: Readonly<Record<'rows' | 'tombstones' | 'quarantine', readonly JobFile[]>>;
    /** The `path` of each stored file that it rewrote. */
    readonly replaced: readonly string[];
    readonly counts: Readonly<
      Record<'rowsWritten' | 'rowsUnchanged' | 'rowsSuperseded' | 'rowsDeleted', number>
    >;
    readonly findings: readonly { rule: string; rows: number; sample: object[] }[];
  };
}

export async function jobSpec(
  context: LoadContext,
  load: Load,
  batch: Omit<SourceRead, 'incoming'>,
  after: number,
): Promise<object> {
  const { entity, inputs, run, asOf, table, options } = context;
  const { sql, incremental, lineage, reads } = entity.source as SqlSourcePlan;
  const { write } = entity;
  const bindings = bindParams(inputs.plan, run.params);
  const marked = <Rule extends { sql: string }>(rule: Rule): Rule => ({
    ...rule,
    sql: withMarkers(rule.sql, bindings),
  });

  const input = async (key: EntityKey, forQuery: boolean): Promise<object> => {
    const { store, content } = await inputs.table(key);
    const isNew = forQuery && key === incremental;
    const files = content?.files.filter(
      (file) => !isNew || (numericBounds(file, SEQ).max ?? Infinity) > after,
    );
    return {
      name: tableName(key),
      ...relation(store, await inputs.columnsOf(key), files),
      hidden: forQuery ? LINEAGE_COLUMNS.filter((name) => !lineage.includes(name)) : [],
      afterSeq: isNew ? after : undefined,
    };
  };

  const stored = storedColumns(context, load);
  return {
    table: tableName(entity.key),
    sql: withMarkers(sql, bindings).replace(/;\s*$/, ''),
    args: markerValues(bindings, asOf),
    inputs: await Promise.all(reads.map((key) => input(key, true))),
    ruleInputs: await Promise.all(entity.ruleReads.map((key) => input(key, false))),
    rules: entity.rules.map(marked),
    tableRules: entity.tableRules.map(marked),
    threshold:
      run.mode === 'validate' || options.acceptBelowThreshold?.includes(entity.key)
        ? 0
        : entity.threshold,
    partitionBy: write.partitionBy,
    merge: isKeyed(write)
      ? {
          key: write.key,
          orderBy: write.orderBy,
          deleteWhen: withMarkers(write.deleteWhen ?? 'false', bindings),
          arrivingWins: tieWinner(batch.ties, write.orderBy) === 'arriving',
        }
      : undefined,
    stored: stored && {
      rows: relation(table.store, stored, load.content?.files),
      tombstones: relation(table.store, stored, load.content?.sideFiles),
    },
    stamp: { runId: run.runId, seq: table.nextSeq, origin: batch.origin },
    lineage: { all: LINEAGE_COLUMNS, carried: CARRIED_LINEAGE },
    limits: { reasons: WORST_SHOWN, samples: SAMPLES_SHOWN },
  };
}

function relation(
  store: ObjectStore,
  columns: readonly Column[],
  files: readonly DataFile[] = [],
): object {
  return {
    schema: toSchemaString(columns),
    files: files.map((file) => ({
      path: file.path,
      location: store.locate(keyOfFile(file)),
      partitionValues: file.partitionValues,
    })),
  };
}
