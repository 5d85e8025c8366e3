import { SNAPSHOT_DATE } from '../pipeline/names.ts';
import type { SourcePlan, WritePlan } from '../pipeline/plan.ts';
import type { ParsedEntity } from '../pipeline/schema/pipeline.ts';
import { didYouMean } from '../pipeline/text.ts';
import { incrementalOf, isDated, isKeyed, sourceTraits, writeTraits } from '../pipeline/traits.ts';
import type { EntityScope } from './entity-scope.ts';

/** Fills in the write's defaults, and refuses what could not give a right table. */
export function compileWrite(
  entity: ParsedEntity,
  source: SourcePlan,
  scope: EntityScope,
): WritePlan {
  const snapshot = source.kind === 'files' && source.snapshot;
  const incremental = incrementalOf({ source }) !== undefined;
  let write: WritePlan = entity.write ?? {
    mode: sourceTraits(source).defaultMode,
    partitionBy: [],
  };
  if (isKeyed(write) && snapshot && write.orderBy.length === 0)
    write = { ...write, orderBy: [SNAPSHOT_DATE] };

  if (incremental && writeTraits(write).replacesTable) {
    scope.refuse(
      'incremental',
      "would overwrite the table with the new rows alone; add write: { mode: 'append' }, or a merge",
    );
  }
  if ('refresh' in entity && entity.refresh !== 'auto' && !writeTraits(write).replacesTable) {
    scope.refuse(
      'refresh',
      `is for a query that overwrites its table, and this one's mode is ${write.mode}; drop one of the two`,
    );
  }
  if ('refresh' in entity && entity.refresh === 'incremental' && entity.engine === 'spark')
    scope.refuse('refresh', "cannot be incremental on Spark; drop it, or drop engine: 'spark'");
  if (source.kind === 'handoff' && entity.timeColumn) {
    scope.refuse(
      'timeColumn',
      'cannot go with a handoff, which is a whole table; set it on an entity downstream',
    );
  }
  if (source.kind === 'delta' && entity.timeColumn) {
    scope.refuse(
      'timeColumn',
      'cannot go with delta, which follows whole versions; set it on an entity downstream',
    );
  }
  if (isKeyed(write)) {
    if (writeTraits(write).keepsVersions && write.orderBy.length !== 1) {
      scope.refuse(
        'write.orderBy',
        'must name one column for scd2: the one that says when a row became true',
      );
    }
    const seesPartOnly = source.kind === 'files' || incremental;
    if (write.whenMissing !== 'keep' && seesPartOnly && !isDated(write)) {
      scope.refuse(
        'write.whenMissing',
        `needs complete inputs; set snapshot: true on the files, and order by ${SNAPSHOT_DATE}`,
      );
    }
    if (write.whenMissing !== 'keep' && entity.timeColumn) {
      scope.refuse(
        'timeColumn',
        'cannot go with whenMissing, as a range is no complete input; drop it, and redo the past with --mode full-refresh',
      );
    }
  }
  if (source.kind !== 'sql') {
    const declared = [
      ...source.reading.columns.map(({ name }) => name),
      ...(snapshot ? [SNAPSHOT_DATE] : []),
    ];
    requireDeclared(write, entity.timeColumn, declared, scope);
  }
  return write;
}

function requireDeclared(
  write: WritePlan,
  timeColumn: string | undefined,
  declared: readonly string[],
  scope: EntityScope,
): void {
  const named = {
    'write.partitionBy': write.partitionBy,
    'write.key': isKeyed(write) ? write.key : [],
    'write.orderBy': isKeyed(write) ? write.orderBy : [],
    timeColumn: timeColumn ? [timeColumn] : [],
  };
  const known = new Set([...declared.map((name) => name.toLowerCase()), '_source_file']);
  for (const [option, names] of Object.entries(named)) {
    for (const name of names.filter((one) => !known.has(one.toLowerCase()))) {
      scope.refuse(
        option,
        `names ${name}, which is not among the columns. ${didYouMean(name, declared)}`,
      );
    }
  }
}
