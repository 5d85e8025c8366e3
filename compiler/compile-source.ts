import { tableName } from '../pipeline/names.ts';
import type { Reading, SourcePlan } from '../pipeline/plan.ts';
import type { ParsedEntity } from '../pipeline/schema/pipeline.ts';
import type { EntityScope } from './entity-scope.ts';
import { filtersByClock, lineageOf, passesThrough } from './sql-facts.ts';
import type { SqlNode } from './sql-parser.ts';

export async function compileSource(
  entity: ParsedEntity,
  scope: EntityScope,
): Promise<{ source: SourcePlan; tree?: SqlNode }> {
  if ('files' in entity) {
    const { files: glob, format, encoding, snapshot, onBadFile, onReplacedFile } = entity;
    if (!isEncoding(encoding))
      scope.refuse(
        'encoding',
        `is the unknown ${encoding}; write it like 'windows-1252' or 'utf-16le'`,
      );
    return {
      source: {
        kind: 'files',
        reading: readingOf(entity),
        glob,
        format,
        encoding,
        snapshot,
        onBadFile,
        onReplacedFile,
      },
    };
  }
  if ('extract' in entity) return { source: { kind: 'extract', reading: readingOf(entity) } };

  const { tree, reads } =
    'sql' in entity
      ? await scope.query('sql', entity.sql)
      : {
          tree: {},
          reads: [...new Set(entity.reads.flatMap((table) => scope.resolve('reads', table)))],
        };
  const [incremental] = entity.incremental ? scope.resolve('incremental', entity.incremental) : [];
  if (incremental && !reads.includes(incremental) && scope.problems.length === 0) {
    const inputs = reads.map(tableName).join(' or ') || 'a table that it reads';
    scope.refuse(
      'incremental',
      `names ${entity.incremental}, which the entity does not read; choose ${inputs}`,
    );
  }
  if ('sql' in entity) {
    return {
      tree,
      source: {
        kind: 'sql',
        sql: entity.sql,
        reads,
        incremental,
        lineage: lineageOf(tree, entity.sql),
        passesTimeThrough:
          entity.timeColumn !== undefined && passesThrough(tree, entity.timeColumn),
        filtersByClock: filtersByClock(tree),
      },
    };
  }
  return {
    source: {
      kind: 'transform',
      reading: { columns: entity.columns },
      reads,
      incremental,
      lineage: [],
    },
  };
}

function readingOf({
  columns,
  dateFormat,
  decimalSeparator,
  timeZone,
  nullValues,
}: Reading): Reading {
  return { columns, dateFormat, decimalSeparator, timeZone, nullValues };
}

function isEncoding(label: string): boolean {
  try {
    return Boolean(new TextDecoder(label));
  } catch {
    return false;
  }
}
