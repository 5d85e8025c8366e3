// What `check` warns of: definitions that run, and may not do what their author meant.

import { type EntityKey, tableName } from '../pipeline/names.ts';
import { LAMBDA_TIMEOUT_SECONDS } from '../pipeline/payloads.ts';
import { type EntityPlan, entityOf, type Plan, sparkOf } from '../pipeline/plan.ts';
import { isKeyed, ordersByArrival, writeTraits } from '../pipeline/traits.ts';
import { nameOfTable, tablesOf } from './sql-facts.ts';
import { nodesOf, type SqlNode, SqlParser } from './sql-parser.ts';

export function adviceFor(plan: Plan): Promise<string[]> {
  return SqlParser.use(async (parser) => {
    const aggregates = await parser.aggregateFunctions();
    const advice: string[] = [];
    for (const entity of plan.entities) {
      const { source } = entity;
      const input = 'incremental' in source ? source.incremental : undefined;
      const parsed = input && source.kind === 'sql' ? await parser.parse(source.sql) : undefined;
      const warnings = [
        ...(input && parsed && 'tree' in parsed
          ? batchShapes(entity, input, parsed.tree, aggregates)
          : []),
        ...(input ? mismatchedModes(entity, entityOf(plan, input)) : repeatedAppend(entity)),
        ...(input && parsed && 'tree' in parsed
          ? staleFilters(entity, entityOf(plan, input), parsed.tree)
          : []),
        ...beyondLambda(entity),
        ...(sparkOf(entity) ? ['its SQL and rules are first checked when Spark runs them.'] : []),
        ...disabledInputs(entity, plan),
      ];
      advice.push(...new Set(warnings.map((warning) => `${entity.key}: ${warning}`)));
    }
    return advice;
  });
}

/** Shapes of SQL whose result over each batch differs from their result over the whole table. */
function batchShapes(
  { write }: EntityPlan,
  input: EntityKey,
  tree: SqlNode,
  aggregates: ReadonlySet<string>,
): string[] {
  const table = tableName(input);
  const nodes = nodesOf(tree);
  const batchNames = new Set([table]);
  const seesBatch = (node: unknown): boolean =>
    nodesOf(node).some((inner) => batchNames.has(nameOfTable(inner) ?? ''));
  for (const { key, value } of nodes.flatMap((node) => node.cte_map?.map ?? [])) {
    if (seesBatch(value)) batchNames.add(key.toLowerCase());
  }
  const alone = (what: string): string =>
    `it is incremental, so its ${what} sees each batch of ${table} alone. Drop incremental, or move that to an entity downstream.`;

  const warnings: string[] = [];
  for (const node of nodes) {
    if (node.type === 'SELECT_NODE' && seesBatch(node.from_table)) {
      // A merge keeps one row per key across batches, which is all that a qualify or distinct does.
      const clauses = [
        node.select_list,
        isKeyed(write) && write.orderBy.length > 0 ? undefined : node.qualify,
      ];
      const own = nodesOf(clauses, (inner) => inner.class !== 'SUBQUERY');
      const grouped =
        node.group_expressions?.length || node.aggregate_handling === 'FORCE_AGGREGATES';
      if (
        grouped ||
        own.some((e) => e.class === 'FUNCTION' && aggregates.has(e.function_name ?? ''))
      )
        warnings.push(alone('aggregate'));
      if (own.some((e) => e.class === 'WINDOW')) warnings.push(alone('window function'));
    }
    for (const { type } of node.modifiers?.length && seesBatch(node) ? node.modifiers : []) {
      if (type?.startsWith('LIMIT')) warnings.push(alone('limit'));
      if (type === 'DISTINCT_MODIFIER' && !isKeyed(write)) warnings.push(alone('distinct'));
    }
    if (node.class === 'SUBQUERY' && seesBatch(node)) warnings.push(alone('subquery'));
    if (node.type === 'SET_OPERATION_NODE' && seesBatch(node) && !isKeyed(write)) {
      if (!node.setop_all || !node.children?.every(seesBatch))
        warnings.push(alone(node.setop_type?.toLowerCase() ?? 'union'));
    }
    if (node.type === 'JOIN') {
      const [left, right] = [seesBatch(node.left), seesBatch(node.right)];
      const keepsOthers =
        (right && /LEFT|FULL|OUTER|ANTI|SEMI/.test(node.join_type ?? '')) ||
        (left && /RIGHT|FULL|OUTER/.test(node.join_type ?? ''));
      if ((left && right) || keepsOthers)
        warnings.push(alone(left && right ? 'self-join' : 'outer join'));
      else if (
        left !== right &&
        node.join_type === 'INNER' &&
        tablesOf((left ? node.right : node.left) ?? {}).length > 0
      ) {
        warnings.push(
          `it is incremental, so a row of ${table} whose partner in the inner join comes later is lost. Join downstream, or first hold such rows with a rule like id in (select id from …) and replay them.`,
        );
      }
    }
  }
  return warnings;
}

function mismatchedModes({ write }: EntityPlan, input: EntityPlan): string[] {
  const table = tableName(input.key);
  if (writeTraits(input.write).replacesTable) {
    const loss = writeTraits(write).keepsVersions ? ', and loses its history' : '';
    return [
      `${table} is overwritten, so each change to it rebuilds this entity${loss}. Drop incremental.`,
    ];
  }
  if (!isKeyed(input.write)) {
    return ordersByArrival(write)
      ? [
          `${table} may hold several rows of one key, and a rebuild or a replay cannot tell which came last. Set write.orderBy.`,
        ]
      : [];
  }
  if (writeTraits(write).keepsRepeats)
    return [
      `${table} updates its rows, and this entity would append each update. Make it a merge.`,
    ];
  const deletes = input.write.deleteWhen !== undefined || input.write.whenMissing !== 'keep';
  return writeTraits(write).keepsVersions && !writeTraits(input.write).keepsVersions
    ? [
        `${table} keeps only each key's latest row, so this history has gaps${deletes ? ', and each delete there resets it' : ''}. Read the table that holds every change.`,
      ]
    : [];
}

function staleFilters({ source }: EntityPlan, input: EntityPlan, tree: SqlNode): string[] {
  if (source.kind === 'sql' && source.filtersByClock)
    return ['it filters by the clock, so it rebuilds whenever that moves. Drop incremental.'];
  const key = isKeyed(input.write) ? input.write.key.map((name) => name.toLowerCase()) : undefined;
  const filtered = nodesOf(nodesOf(tree).map((node) => node.where_clause)).flatMap(
    (node) => node.column_names?.at(-1) ?? [],
  );
  return key && filtered.some((name) => !key.includes(name.toLowerCase()))
    ? [
        `${tableName(input.key)} updates its rows, and one that stops matching the where would stay here. Use deleteWhen in its place.`,
      ]
    : [];
}

function repeatedAppend({ source, write }: EntityPlan): string[] {
  return 'reads' in source && source.reads.length > 0 && writeTraits(write).keepsRepeats
    ? ['it appends its whole result whenever an input changes. Set incremental, or overwrite.']
    : [];
}

function beyondLambda({ timeoutMinutes = 0, placement }: EntityPlan): string[] {
  if (placement)
    return timeoutMinutes
      ? []
      : [
          'it has labels and no timeout, so with no engine it would wait for ever. Set timeoutMinutes.',
        ];
  const ceiling = LAMBDA_TIMEOUT_SECONDS / 60;
  return timeoutMinutes > ceiling
    ? [
        `its timeout is ${timeoutMinutes} minutes, but on Lambda one step ends at ${ceiling}. Only an attempt of several steps can use the rest, unless you give it labels.`,
      ]
    : [];
}

function disabledInputs({ enabled, upstream }: EntityPlan, plan: Plan): string[] {
  return upstream
    .filter((key) => enabled && !entityOf(plan, key).enabled)
    .map((key) => `${tableName(key)} is disabled, so this reads the rows that it last had.`);
}
