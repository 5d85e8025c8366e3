import { fingerprint } from '../pipeline/fingerprint.ts';
import { splitKey } from '../pipeline/names.ts';
import { type EntityPlan, isKeyed, type RulePlan, type TableRulePlan } from '../pipeline/plan.ts';
import { resolveRetry } from '../pipeline/retry-call.ts';
import type { ParsedEntity, ParsedPipeline } from '../pipeline/schema/pipeline.ts';
import { compileSource } from './compile-source.ts';
import { compileWrite } from './compile-write.ts';
import type { Analysed, EntityScope } from './entity-scope.ts';
import { canBeGuarded, clockOf, essenceOf } from './sql-facts.ts';
import { tableRuleSql } from './table-rule-sql.ts';

export type UnplacedEntity = Omit<EntityPlan, 'wave'>;

export async function compileEntity(
  pipeline: ParsedPipeline,
  entity: ParsedEntity,
  scope: EntityScope,
): Promise<UnplacedEntity> {
  const { key } = scope;
  const { source, tree = {} } = await compileSource(entity, scope);
  const write = compileWrite(entity, source, scope);

  const conditions: Analysed[] = [];
  const rules: RulePlan[] = [];
  for (const rule of entity.rules) {
    const condition = await scope.condition(`rules.${rule.name}`, rule.sql);
    conditions.push(condition);
    rules.push({ ...rule, guarded: canBeGuarded(condition.tree) });
  }
  if (isKeyed(write) && write.deleteWhen)
    conditions.push(await scope.condition('write.deleteWhen', write.deleteWhen));

  const ruleReads = new Set(conditions.flatMap(({ reads }) => reads));
  const tableRules: TableRulePlan[] = [];
  for (const rule of entity.tableRules) {
    const option = `tableRules.${rule.name}`;
    if ('references' in rule && scope.resolve(option, rule.references.table).length === 0) continue;
    const sql = tableRuleSql(rule, key, write);
    for (const read of (await scope.query(option, sql)).reads)
      if (read !== key) ruleReads.add(read);
    tableRules.push({ name: rule.name, severity: rule.severity, sql });
  }

  const readsRunTime = 'transform' in entity && /\basOf\b/.test(String(entity.transform));
  return {
    key,
    upstream: [...new Set([...('reads' in source ? source.reads : []), ...ruleReads])],
    ruleReads: [...ruleReads],
    source,
    write,
    rules,
    tableRules,
    threshold: entity.threshold ?? pipeline.thresholds[splitKey(key).layer],
    schemaDrift: entity.schemaDrift,
    timeColumn: entity.timeColumn,
    clock: readsRunTime
      ? 'time'
      : clockOf([tree, ...conditions.map((condition) => condition.tree)]),
    retry: resolveRetry(pipeline.retry, entity.retry),
    timeoutMinutes: entity.timeoutMinutes ?? pipeline.entityTimeoutMinutes,
    onUpstreamFailure: entity.onUpstreamFailure,
    step: entity.step,
    definitionHash: hashDefinition(entity, { source, write, rules }),
  };
}

/** Tables store this, so a later option may join it only when it is set. */
function hashDefinition(
  entity: ParsedEntity,
  { source, write, rules }: Pick<EntityPlan, 'source' | 'write' | 'rules'>,
): string {
  // Mending how an extractor fetches does not outdate the rows that it has already fetched.
  const code =
    'transform' in entity
      ? entity.transform
      : 'extract' in entity && write.mode === 'overwrite' && entity.extract;
  return fingerprint({
    kind: source.kind,
    code: code ? String(code).replace(/\s+/g, ' ') : undefined,
    sql: 'sql' in source ? essenceOf(source.sql) : undefined,
    reading: 'reading' in source ? source.reading : undefined,
    files:
      source.kind === 'files'
        ? [source.glob, source.format, source.encoding, source.snapshot]
        : undefined,
    incremental: 'incremental' in source ? source.incremental : undefined,
    write: [
      write.mode,
      write.partitionBy,
      isKeyed(write) && [write.key, write.orderBy, write.deleteWhen, write.whenMissing],
    ],
    rules: rules
      .filter(({ severity }) => severity === 'error')
      .map(({ sql }) => essenceOf(sql))
      .sort(),
  });
}
