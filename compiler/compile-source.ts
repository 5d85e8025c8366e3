import { type EntityKey, LINEAGE_COLUMNS, type NodeKey, tableName } from '../pipeline/names.ts';
import type { SourcePlan, SqlSourcePlan } from '../pipeline/plan.ts';
import type { ParsedEntity } from '../pipeline/schema/pipeline.ts';
import { mentionsIn } from '../pipeline/spark-sql.ts';
import { compileFiles, compileReading } from './compile-files.ts';
import { compileSpark } from './compile-placement.ts';
import type { Analysed, EntityScope } from './entity-scope.ts';
import { withStoredInput } from './incremental-view.ts';
import { filtersByClock, lineageOf, passesThrough } from './sql-facts.ts';
import { readSqlFile, type SqlText } from './sql-file.ts';
import type { SqlNode } from './sql-parser.ts';

export async function compileSource(
  entity: ParsedEntity,
  scope: EntityScope,
): Promise<{ source: SourcePlan; tree?: SqlNode }> {
  if ('files' in entity) return { source: compileFiles(entity, scope) };
  if ('extract' in entity)
    return { source: { kind: 'extract', reading: compileReading(entity, scope) } };
  if ('delta' in entity)
    return {
      source: { kind: 'delta', reading: compileReading(entity, scope), folder: entity.delta },
    };

  if ('handoff' in entity)
    return {
      source: { kind: 'handoff', reading: { columns: entity.columns }, from: entity.handoff },
    };
  if ('transform' in entity) {
    const reads = scope.resolveReads(entity.reads);
    const incremental = resolveIncremental(entity, reads, scope);
    const reading = { columns: entity.columns };
    return { source: { kind: 'transform', reading, reads, incremental, lineage: [] } };
  }

  const written = await queryOf(entity, scope);
  if (entity.engine === 'spark') return { source: await sparkSource(entity, written, scope) };
  for (const option of ['reads', 'sparkConf'] as const)
    if (entity[option])
      scope.refuse(
        option,
        "is for engine: 'spark', as DuckDB's inputs are read from the SQL; drop it",
      );
  const { file } = written;
  const analysed = await scope.query(file ? 'sqlFile' : 'sql', written.sql, file, 'named');
  const { sql, tree, reads } = analysed;
  return {
    tree,
    source: {
      kind: 'sql',
      sql,
      ...viewsNamedBy(analysed),
      file,
      reads,
      incremental: resolveIncremental(withStoredInput(entity, analysed, scope), reads, scope),
      lineage: lineageOf(tree, sql),
      passesTimeThrough: entity.timeColumn !== undefined && passesThrough(tree, entity.timeColumn),
      filtersByClock: filtersByClock(tree),
      refresh: entity.refresh === 'auto' ? undefined : entity.refresh,
    },
  };
}

async function sparkSource(
  entity: Extract<ParsedEntity, { engine: unknown }>,
  { sql, file }: SqlText,
  scope: EntityScope,
): Promise<SqlSourcePlan> {
  if (!entity.reads)
    scope.refuse(
      'reads',
      "is missing, and a Spark query must name its inputs, like reads: ['silver.orders']",
    );
  const reads = scope.resolveReads(entity.reads);
  if (entity.reads) scope.sparkSql(file ? 'sqlFile' : 'sql', sql, reads);
  // Where DuckDB cannot say whether the query compares whole rows, it sees no lineage unasked.
  const parsed = await scope.around.parser.parse(sql);
  const named = LINEAGE_COLUMNS.filter((column) => sql.toLowerCase().includes(column));
  return {
    kind: 'sql',
    sql,
    file,
    reads,
    incremental: resolveIncremental(entity, reads, scope),
    lineage: 'tree' in parsed ? lineageOf(parsed.tree, sql) : named,
    passesTimeThrough: false,
    filtersByClock:
      'tree' in parsed ? filtersByClock(parsed.tree) : mentionsIn(sql).clock !== undefined,
    spark: compileSpark(entity, scope),
  };
}

export function viewsNamedBy({
  views,
  sqlOverViews,
}: Analysed): Pick<SqlSourcePlan, 'views' | 'sqlOverViews'> {
  return views.length > 0 ? { views, sqlOverViews } : {};
}

export async function queryOf(
  declared: { readonly sql: string } | { readonly sqlFile: string | URL },
  scope: EntityScope<NodeKey>,
): Promise<SqlText> {
  if ('sql' in declared) return { sql: declared.sql };
  const read = await readSqlFile(declared.sqlFile, scope.around.folder);
  if ('sql' in read) return read;
  scope.refuse('sqlFile', read.problem);
  // Lets the entity's other problems be found in the same go.
  return { sql: 'select 1' };
}

function resolveIncremental(
  entity: { readonly incremental?: string },
  reads: readonly EntityKey[],
  scope: EntityScope,
): EntityKey | undefined {
  const [incremental] = entity.incremental ? scope.resolve('incremental', entity.incremental) : [];
  if (incremental && !reads.includes(incremental) && scope.problems.length === 0) {
    const inputs = reads.map(tableName).join(' or ') || 'a table that it reads';
    scope.refuse(
      'incremental',
      `names ${entity.incremental}, which the entity does not read; choose ${inputs}`,
    );
  }
  return incremental;
}
