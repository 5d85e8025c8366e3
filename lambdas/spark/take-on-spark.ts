import { PermanentError, SparkJobError, SqlError } from '../../pipeline/errors.ts';
import { fingerprint } from '../../pipeline/fingerprint.ts';
import type { KeyedWritePlan } from '../../pipeline/plan.ts';
import { identifier } from '../../pipeline/sql.ts';
import { type Column, type DataFile, fromSchemaString, pathOfKey } from '../lake/delta-actions.ts';
import type { TableSource } from '../sources/table-source.ts';
import { toDeltaStats } from '../sql/statistics.ts';
import type { Load, LoadContext } from '../step/plan-load.ts';
import type { Taken } from '../step/take-batch.ts';
import { startingContent } from '../step/target.ts';
import type { Verdicts } from '../write/guards.ts';
import { ambiguousKey } from '../write/modes/latest-per-key.ts';
import { toBreach } from '../write/table-rules.ts';
import type { JobRecord } from './job-record.ts';
import { type JobFile, jobSpec } from './job-spec.ts';
import { JobSupervisor } from './supervise-job.ts';

/** Has Spark do what `takeBatch` does in DuckDB. Its findings get the same verdicts, in the same words. */
export async function takeOnSpark(
  context: LoadContext,
  load: Load,
  verdicts: Verdicts,
): Promise<Taken> {
  const { entity, table, world } = context;
  if (!world.spark)
    throw new PermanentError('There is no Spark to run it on.', {
      suggestion: 'Deploy the pipeline again, or start the engine with --spark-master.',
    });

  const { batch, after } = await (context.source as TableSource).whole(
    load.content?.progress ?? {},
  );
  const storedFiles = [load.content?.files, load.content?.sideFiles].map((files) =>
    files?.map(({ path }) => path).sort(),
  );
  const basis = fingerprint([entity.definitionHash, batch.progress, table.position, storedFiles]);
  const { job, result } = await JobSupervisor.run(
    context,
    world.spark,
    basis,
    await jobSpec(context, load, batch, after),
  );

  const { error, schema, checked, written } = result;
  // A column that an option names and the query lacks is better told here than by Spark.
  const start =
    schema === undefined ? undefined : startingContent(context, load, fromSchemaString(schema));
  if (error) throw new (error.permanent ? SqlError : SparkJobError)(`Spark: ${error.message}`);
  if (checked) {
    const samples = async (reason: string): Promise<Record<string, unknown>[]> =>
      checked.reasons.find((one) => one.reason === reason)?.samples ?? [];
    await verdicts.judgeRows(checked, {
      reasons: async () => checked.reasons,
      samples,
      files: async () => [],
    });
  }
  if (result.ambiguousKey) throw ambiguousKey(entity.write as KeyedWritePlan, result.ambiguousKey);
  if (!start || !checked || !written)
    throw new SparkJobError(`Spark job ${job.id} stopped early, and did not say why.`);

  const replaced = new Set(written.replaced);
  const edited = (stored: readonly DataFile[], added: readonly JobFile[]): DataFile[] => [
    ...stored.filter(({ path }) => !replaced.has(path)),
    ...added.map((file) => toDataFile(job, file, start.columns)),
  ];
  const content = {
    ...start,
    files: edited(start.files, written.files.rows),
    sideFiles: edited(start.sideFiles, written.files.tombstones),
  };
  const breaches = entity.tableRules.flatMap((rule) =>
    written.findings
      .filter((found) => found.rule === rule.name)
      .map(({ rows, sample }) => toBreach(rule, rows, sample)),
  );
  return {
    batch,
    written: { content, counts: written.counts, removedRows: written.counts.rowsDeleted > 0 },
    quarantine: edited(batch.restates ? [] : start.quarantine, written.files.quarantine),
    rowsRead: checked.rowsRead,
    rowsQuarantined: checked.rowsFailed,
    spark: {
      jobId: job.id,
      applicationId: result.applicationId,
      seconds: result.seconds,
      reattached: job.turns.length - 1,
    },
    judgeTable: async () => verdicts.judgeBreaches(breaches),
  };
}

function toDataFile(
  { prefix }: JobRecord,
  { key, size, rows, partitionValues, statistics }: JobFile,
  columns: readonly Column[],
): DataFile {
  const column_statistics = Object.entries(statistics).map(([name, measures]) => ({
    key: identifier(name),
    value: Object.entries(measures).map(([measure, value]) => ({ key: measure, value })),
  }));
  return {
    path: pathOfKey(prefix + key),
    partitionValues,
    size,
    modificationTime: Date.now(),
    stats: toDeltaStats({ count: rows, column_statistics }, columns),
  };
}
