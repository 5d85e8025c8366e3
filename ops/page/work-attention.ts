// What runs have left to do, each with the step that gets it done.

import { groupBy } from '../../pipeline/group-by.ts';
import { FRESHNESS, type NodeKey, tableName } from '../../pipeline/names.ts';
import { needsNewData, nextCommand } from '../../pipeline/next-command.ts';
import { isBackfill } from '../../pipeline/run-options.ts';
import { paramFlags } from '../../pipeline/suggested-commands.ts';
import { count, listSome, shellWord } from '../../pipeline/text.ts';
import type { Attention, NextStep } from './model.ts';
import { conditionOf, type NodeFacts } from './node-facts.ts';
import type { ReadRun } from './run-reader.ts';
import type { Turn } from './standing.ts';

type Undone = NodeFacts & { readonly undone: Turn };

export function workAttention(
  nodes: readonly NodeFacts[],
  runs: readonly ReadRun[],
  flags: string,
): Attention[] {
  const undone = nodes.filter((node): node is Undone => conditionOf(node) === 'undone');
  const failed = undone.filter((node) => node.undone.work.status === 'failed');
  const skipped = undone.filter((node) => !failed.includes(node) && !node.underWay);
  const byCause = groupBy(skipped, ({ undone }) => `${undone.pass.run.runId} ${undone.work.cause}`);
  // Each stale table has an item of its own, which is as of now.
  const isToldAsStale = ({ undone }: Undone): boolean =>
    needsNewData(undone.work.error) && nodes.some(({ freshness }) => freshness?.status === 'error');
  return [
    ...failed.filter((node) => !isToldAsStale(node)).map((node) => failure(node, flags)),
    ...[...byCause.values()].map((group) => skips(group as [Undone, ...Undone[]], flags)),
    ...nodes.flatMap(unreadable),
    ...(runs.length > 0 ? waiting(nodes, flags) : []),
    ...nodes.flatMap(retrying),
    ...nodes.flatMap(warnings),
    ...nodes.flatMap((node) => quarantined(node, flags)),
    ...failedLatestRun(runs[0], undone, flags),
  ];
}

function failure({ key, undone, underWay }: Undone, flags: string): Attention {
  const { run, summary } = undone.pass;
  // It may have been renamed since.
  const { error, entity: nameInRun } = undone.work;
  const next = nextCommand(summary, flags);
  const isRebuild = key !== FRESHNESS && (run.mode === 'full-refresh' || isBackfill(run));
  const special: Record<string, NextStep> = {
    QualityThresholdError: {
      why: 'Or publish the passing rows all the same',
      command: `${next} --accept-below-threshold ${key}`,
    },
    EffectsWaitingError: { why: 'See what waits', command: `steplake effects list${flags}` },
  };
  const steps = [
    { why: 'Read its log', command: `steplake logs${flags} ${shellWord(run.runId)} ${nameInRun}` },
    { why: 'Once the cause is fixed', command: next },
    ...(error && Object.hasOwn(special, error.name) ? [special[error.name] as NextStep] : []),
  ];
  const isRunning = underWay !== undefined || summary.status === 'running';
  return {
    level: 'error',
    title: `${key} failed${isRebuild ? ` in a ${isBackfill(run) ? 'range backfill' : 'full refresh'}` : ''}`,
    details: [
      ...(isRebuild ? ['Ordinary runs do not make up for it.'] : []),
      ...(undone.isOwed ? ['It found keys that no later run has attempted.'] : []),
      ...(underWay ? [`Run ${underWay.pass.run.runId} is trying it again.`] : []),
    ],
    error,
    steps: isRunning ? steps.slice(0, 1) : steps,
    nodes: [key],
    runId: run.runId,
  };
}

function skips(group: readonly [Undone, ...Undone[]], flags: string): Attention {
  const { work, pass } = group[0].undone;
  const { summary } = pass;
  const next = { why: 'To go on', command: nextCommand(summary, flags) };
  return {
    level: 'warning',
    title: `${subject(group)} not finished, because ${work.cause}`,
    details: [],
    error: summary.error,
    steps: summary.status === 'running' ? [] : [next],
    nodes: group.map(({ key }) => key),
    runId: summary.runId,
  };
}

function subject(nodes: readonly NodeFacts[]): string {
  return nodes.length === 1
    ? `${nodes[0]?.key} is`
    : `${count(nodes.length, 'entity', 'entities')} are`;
}

function unreadable({ key, table }: NodeFacts): Attention[] {
  if (!table?.problem) return [];
  const title = `${tableName(key)} cannot be read`;
  return [{ level: 'error', title, details: [table.problem], steps: [], nodes: [key] }];
}

const WAITING = {
  notRun: { level: 'warning', state: 'not run yet', options: '' },
  notBuilt: {
    level: 'note',
    state: 'without a table, for lack of input',
    options: '',
  },
  restored: { level: 'warning', state: 'restored, and not loaded since', options: '' },
  behind: { level: 'warning', state: 'behind, because an input has changed', options: '' },
  edited: { level: 'warning', state: 'built from an earlier definition', options: '' },
  borrowed: { level: 'note', state: "built from another stage's or stack's tables", options: '' },
  listed: { level: 'note', state: 'only listed, and not performed', options: ' --perform-effects' },
} as const;

function waiting(nodes: readonly NodeFacts[], flags: string): Attention[] {
  return Object.entries(WAITING).flatMap(([condition, { level, state, options }]) => {
    const alike = nodes.filter((node) => !node.underWay && conditionOf(node) === condition);
    // Other parameters would give other rows, and perform other effects.
    return [...groupBy(alike, ({ params }) => paramFlags(params))].map(([params, group]) => {
      const inputs = [...new Set<NodeKey>(group.flatMap(({ behind }) => behind))];
      return {
        level,
        title: `${subject(group)} ${state}`,
        details: condition === 'behind' ? [`What has changed: ${listSome(inputs)}.`] : [],
        steps: [{ why: 'Run the pipeline', command: `steplake run${flags}${params}${options}` }],
        nodes: group.map(({ key }) => key),
      };
    });
  });
}

function retrying({ key, underWay }: NodeFacts): Attention[] {
  const error = underWay?.work.error;
  if (!error) return [];
  const details = [`An attempt failed with ${error.name}: ${error.message}`];
  const { runId } = underWay.pass.run;
  return [
    { level: 'note', title: `${key} is being retried`, details, steps: [], nodes: [key], runId },
  ];
}

function warnings({ key, outcome, undone, declared }: NodeFacts): Attention[] {
  // The health report says the same, as of now.
  const isHealth = declared?.kind === 'feeds' || declared?.kind === 'freshness';
  if (undone || isHealth || declared?.enabled === false || !outcome?.work.warnings.length)
    return [];
  return [
    {
      level: 'warning',
      title: `${key} succeeded, with warnings`,
      details: outcome.work.warnings,
      steps: [],
      nodes: [key],
      runId: outcome.pass.run.runId,
    },
  ];
}

function quarantined({ key, table, params }: NodeFacts, flags: string): Attention[] {
  if (!table?.quarantined) return [];
  const replay = `steplake quarantine replay${flags}${paramFlags(params)} ${key}`;
  return [
    {
      level: 'note',
      title: `${key} has ${count(table.quarantined, 'row')} in its quarantine`,
      details: [],
      steps: [{ why: 'After you change its rules or columns', command: replay }],
      nodes: [key],
    },
  ];
}

/** A trial changes no table, and an execution can fail with all its entities done. */
function failedLatestRun(
  latest: ReadRun | undefined,
  undone: readonly Undone[],
  flags: string,
): Attention[] {
  const summary = latest?.passes[0].summary;
  if (summary?.status !== 'failed' && summary?.status !== 'aborted') return [];
  const { runId, mode, status, error } = summary;
  if (mode === 'validate') {
    const title = 'The latest run was a trial in validate mode, and did not pass';
    return [{ level: 'note', title, details: ['It changed no table.'], steps: [], runId }];
  }
  if (undone.length > 0) return [];
  const steps = [{ why: 'To go on', command: nextCommand(summary, flags) }];
  const title = `The latest run ${status === 'failed' ? 'failed' : 'was stopped'}`;
  return [{ level: 'warning', title, details: [], error, steps, runId }];
}
