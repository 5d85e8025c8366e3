// A node's options, in the words of the page.

import { tableName } from '../../pipeline/names.ts';
import type { EntityPlan, PlanNode, SourcePlan, ViewPlan } from '../../pipeline/plan.ts';
import { count } from '../../pipeline/text.ts';
import { incrementalOf, isKeyed } from '../../pipeline/traits.ts';
import type { NodeView, RuleView } from './model.ts';

type Declaration = Pick<NodeView, 'facts' | 'sql' | 'rules'>;
type Facts = Record<string, string | false | undefined>;

export function declarationOf(node: PlanNode | ViewPlan | undefined): Declaration {
  if (!node) return { facts: [], rules: [] };
  const query = 'source' in node ? node.source : node;
  const facts: Facts = {
    ...('kind' in node ? factsOf(node) : { Write: 'nothing: its readers run its query' }),
    'SQL file': 'file' in query && query.file,
    Tags: node.tags?.join(', '),
  };
  return {
    facts: Object.entries(facts).flatMap(([label, text]) => (text ? [[label, text] as const] : [])),
    sql: 'sql' in query ? ('sqlOverViews' in query && query.sqlOverViews) || query.sql : undefined,
    rules: 'rules' in node ? rulesOf(node) : [],
  };
}

function factsOf(node: PlanNode): Facts {
  const shared = {
    'Attempts allowed': String(node.retry.attempts),
    'Time limit': node.timeoutMinutes !== undefined && count(node.timeoutMinutes, 'minute'),
    Dependency: node.dependency?.name,
  };
  switch (node.kind) {
    case 'entity':
      return { ...factsOfEntity(node), ...shared };
    case 'check':
      return { Severity: node.severity, ...shared };
    case 'effect':
      return { Key: node.keyColumns.join(', '), ...shared };
    case 'export':
      return { Target: node.target.kind === 'file' ? node.target.file : 'a function', ...shared };
    case 'handoff':
      return { Subscriber: node.to, ...shared };
    case 'feeds':
    case 'freshness':
      return shared;
  }
}

function factsOfEntity({ source, write, threshold, freshness, placement }: EntityPlan): Facts {
  const { warnAfterMinutes: warn, errorAfterMinutes: fail } = freshness ?? {};
  const incremental = incrementalOf({ source });
  return {
    Source: sourceOf(source),
    Incremental: incremental && `over ${tableName(incremental)}`,
    Write: isKeyed(write) ? `${write.mode} by ${write.key.join(', ')}` : write.mode,
    Partitions: write.partitionBy.join(', '),
    Threshold: `${threshold}% of rows must pass`,
    'Warns after': warn !== undefined && `${count(warn, 'minute')} without new data`,
    'Stale after': fail !== undefined && `${count(fail, 'minute')} without new data`,
    'Engine labels': placement?.labels.join(', '),
  };
}

function sourceOf(source: SourcePlan): string {
  switch (source.kind) {
    case 'files':
      return `files that match ${source.glob}`;
    case 'extract':
      return 'an extractor';
    case 'handoff':
      return `the handoff ${source.from}`;
    case 'delta':
      return `the Delta table in ${source.folder}`;
    case 'sql':
      return source.spark ? 'a query on Spark' : 'a query';
    case 'transform':
      return 'a transform';
  }
}

function rulesOf({ rules, tableRules }: EntityPlan): RuleView[] {
  return [
    ...rules.map(({ name, sql, severity }) => ({
      name,
      sql,
      severity,
      checks: 'each row' as const,
    })),
    ...tableRules.map((rule) => ({ ...rule, checks: 'the table' as const })),
  ];
}
