import { splitKey } from '../pipeline/names.ts';
import type { EntityPlan, RulePlan, TableRulePlan } from '../pipeline/plan.ts';
import { resolveRetry } from '../pipeline/retry-call.ts';
import type { ParsedEntity, ParsedPipeline } from '../pipeline/schema/pipeline.ts';
import { mentionsIn, sparkIdentifier } from '../pipeline/spark-sql.ts';
import { identifier } from '../pipeline/sql.ts';
import { isKeyed, readsOf } from '../pipeline/traits.ts';
import {
  columnDescriptionsIn,
  columnSensitivityIn,
  withoutColumnDescriptions,
} from './column-descriptions.ts';
import { compilePlacement, refuseBeyondSpark, runsOnSpark } from './compile-placement.ts';
import { compileSource } from './compile-source.ts';
import { dependencyOf } from './compile-tasks.ts';
import { compileWrite } from './compile-write.ts';
import { decisiveCode, formerHashes, hashDefinition } from './definition-hash.ts';
import type { Analysed, EntityScope } from './entity-scope.ts';
import { canBeGuarded, clockOf, essenceOf } from './sql-facts.ts';
import { tableRuleSql } from './table-rule-sql.ts';
import { timeReadingsOf } from './time-readings.ts';

export type UnplacedEntity = Omit<EntityPlan, 'wave'>;

export async function compileEntity(
  pipeline: ParsedPipeline,
  entity: ParsedEntity,
  scope: EntityScope,
): Promise<UnplacedEntity> {
  const { key } = scope;
  const { source, tree = {} } = await compileSource(withoutColumnDescriptions(entity), scope);
  let write = compileWrite(entity, source, scope);

  const onSpark = runsOnSpark(entity);
  if (onSpark) refuseBeyondSpark(entity, write, scope);
  const reads = readsOf({ source });
  const analyse = async (
    kind: 'condition' | 'query',
    option: string,
    sql: string,
  ): Promise<Analysed> =>
    onSpark
      ? scope.sparkSql(option, sql, kind === 'query' ? [...scope.around.entities] : reads)
      : scope[kind](option, sql);

  const conditions: Analysed[] = [];
  const rules: RulePlan[] = [];
  for (const rule of entity.rules) {
    const condition = await analyse('condition', `rules.${rule.name}`, rule.sql);
    conditions.push(condition);
    rules.push({ ...rule, sql: condition.sql, guarded: canBeGuarded(condition.tree) });
  }
  let deleteWhenToHash: string | undefined;
  if (isKeyed(write) && write.deleteWhen) {
    const condition = await analyse('condition', 'write.deleteWhen', write.deleteWhen);
    conditions.push(condition);
    // It is hashed as text, and the layout of a macro or a view is no part of a definition.
    if (condition.sql !== write.deleteWhen) deleteWhenToHash = essenceOf(condition.sql);
    write = { ...write, deleteWhen: condition.sql };
  }

  // Table rules decide no row, so the parameters that they use are left out.
  const params = paramsOf(decisiveCode(entity, { write }), scope);
  const ruleReads = new Set(conditions.flatMap(({ reads }) => reads));
  const rowRuleReads = ruleReads.size > 0 ? [...ruleReads] : undefined;
  const tableRules: TableRulePlan[] = [];
  for (const rule of entity.tableRules) {
    const option = `tableRules.${rule.name}`;
    const parent = 'references' in rule && scope.resolveTableOrView(option, rule.references.table);
    if (parent && parent.length === 0) continue;
    const sql = tableRuleSql(rule, key, write, onSpark ? sparkIdentifier : identifier);
    const offenders = await analyse('query', option, sql);
    for (const read of offenders.reads) if (read !== key) ruleReads.add(read);
    tableRules.push({ name: rule.name, severity: rule.severity, sql: offenders.sql });
  }

  const texts = [source, ...rules, { sql: isKeyed(write) && write.deleteWhen }].flatMap(
    (part) => ('sql' in part && part.sql) || [],
  );
  const clock = onSpark
    ? mentionsIn(texts.join('\n')).clock
    : clockOf([tree, ...conditions.map((condition) => condition.tree)]);
  const readsRunTime = 'transform' in entity && /\basOf\b/.test(String(entity.transform));
  const upstream = [...new Set([...reads, ...ruleReads])];
  const { renames } = scope.around;
  const renamedInputs = [...renames].filter(([now]) => upstream.includes(now));
  const hashed = { source, write, rules, deleteWhen: deleteWhenToHash };
  return {
    kind: 'entity',
    key,
    description: entity.description,
    columnDescriptions: columnDescriptionsIn(entity),
    columnSensitivity: columnSensitivityIn(entity),
    version: entity.version,
    metadata: entity.metadata,
    tags: entity.tags,
    enabled: entity.enabled,
    renamedFrom: renames.get(key),
    upstream,
    ...scope.named,
    ruleReads: [...ruleReads],
    rowRuleReads,
    source,
    write,
    rules,
    tableRules,
    threshold: entity.threshold ?? pipeline.thresholds[splitKey(key).layer],
    schemaDrift: entity.schemaDrift,
    timeColumn: entity.timeColumn,
    timeReadings: timeReadingsOf(entity, source, tree),
    freshness: entity.freshness && { column: entity.timeColumn, ...entity.freshness },
    clock: readsRunTime ? 'time' : clock,
    retry: resolveRetry(pipeline.retry, entity.retry),
    timeoutMinutes: entity.timeoutMinutes ?? pipeline.entityTimeoutMinutes,
    onUpstreamFailure: entity.onUpstreamFailure,
    dependency: dependencyOf(pipeline, entity),
    step: entity.step,
    placement: compilePlacement(entity, scope),
    definitionHash: hashDefinition(entity, hashed),
    formerHashes: formerHashes(entity, hashed, renamedInputs),
    params,
  };
}

/** Code may use any parameter, so code that mentions them depends on all. */
function paramsOf(
  code: string | undefined,
  { paramsUsed, around }: EntityScope,
): string[] | undefined {
  const used = /\b(params|stage)\b/.test(code ?? '') ? around.params : [...paramsUsed];
  return used.length > 0 ? used.toSorted() : undefined;
}
