// Everything that decides how one node is shown, and the status that follows from it.

import { Graph } from '../../pipeline/graph.ts';
import type { TableFreshness } from '../../pipeline/health.ts';
import { isEntityKey, type NodeKey } from '../../pipeline/names.ts';
import type { GivenParams } from '../../pipeline/params.ts';
import { nodeOf, type Plan, type PlanNode } from '../../pipeline/plan.ts';
import type { PageNode, Status } from './model.ts';
import type { ReadRun } from './run-reader.ts';
import { finishOf, type Standing, standingFrom, type Turns } from './standing.ts';
import { workStatus } from './statuses.ts';
import type { StoredTable, StoredTables } from './stored-tables.ts';

export interface NodeFacts extends Standing {
  readonly key: NodeKey;
  readonly inputs: readonly NodeKey[];
  readonly kind: string;
  readonly description?: string;
  readonly tags: readonly string[];
  /** Absent for a view, and while the pipeline does not compile. */
  readonly declared?: PlanNode;
  readonly table?: StoredTable;
  readonly freshness?: TableFreshness;
  /** The inputs whose rows have changed since its last success. */
  readonly behind: readonly NodeKey[];
  /** What the last run to reach it was given, of the parameters that are still declared. */
  readonly params?: GivenParams;
}

export function factsOfPlan(
  plan: Plan,
  turns: Turns,
  tables: StoredTables,
  freshness: readonly TableFreshness[],
): NodeFacts[] {
  const { nodes } = Graph.of(plan);
  const standings = new Map(nodes.map((node) => [node.key, standingFrom(turns.of(node))]));
  return nodes.map(({ key, inputs, tags = [] }) => {
    const declared = nodeOf(plan, key);
    const view = plan.views?.find((one) => one.key === key);
    return {
      ...standings.get(key),
      key,
      inputs,
      tags,
      kind: declared?.kind === 'entity' ? declared.write.mode : (declared?.kind ?? 'view'),
      description: (declared ?? view)?.description,
      declared,
      table: tables.get(key),
      freshness: freshness.find(({ entity }) => entity === key),
      behind: declared ? inputsAhead(declared, standings, tables) : [],
      params: paramsOf(plan, standings.get(key)),
    };
  });
}

/** Without a plan, the runs' rosters are all that names the nodes. */
export function factsOfRuns(runs: readonly ReadRun[], turns: Turns): NodeFacts[] {
  const worked = runs.flatMap(({ passes }) => passes[0].summary.entities);
  return [...new Map(worked.map((work) => [work.entity, work])).values()].map(
    ({ entity: key, writeMode }) => ({
      ...standingFrom(turns.of({ key })),
      key,
      inputs: [],
      tags: [],
      kind: writeMode ?? key.slice(0, key.indexOf(':')),
      behind: [],
    }),
  );
}

function paramsOf(plan: Plan, { listed, outcome }: Standing = {}): GivenParams {
  const given = Object.entries((listed ?? outcome)?.pass.run.params ?? {});
  return Object.fromEntries(given.filter(([name]) => Object.hasOwn(plan.params, name)));
}

function inputsAhead(
  { key, kind, upstream }: PlanNode,
  standings: ReadonlyMap<NodeKey, Standing>,
  tables: StoredTables,
): NodeKey[] {
  const outcome = standings.get(key)?.outcome;
  // The health report has its own test of whether it is current.
  if (!outcome || kind === 'feeds' || kind === 'freshness') return [];
  const changes =
    tables.get(key)?.movedInputs ??
    upstream.flatMap((input) => {
      const change = standings.get(input)?.change;
      return change ? { key: input, at: finishOf(change) } : [];
    });
  const changed = changes.filter(({ at }) => at > finishOf(outcome)).map((change) => change.key);
  const outdated = upstream.filter((input) => tables.get(input)?.outdatedTasks.includes(key));
  return [...new Set([...changed, ...outdated])];
}

/** The one thing that is most in the way of a node, if anything is. */
export function conditionOf(facts: NodeFacts): keyof typeof CONDITIONS | 'undone' | undefined {
  const { key, kind, declared, table, freshness, undone, outcome, listed, behind } = facts;
  if (kind === 'view') return 'view';
  if (declared?.enabled === false) return 'disabled';
  if (table?.problem) return 'unreadable';
  if (undone) return 'undone';
  if (listed) return 'listed';
  if (isEntityKey(key) && table ? !table.isBuilt && !outcome : !outcome) return 'notRun';
  if (table?.isDropped) return 'notRun';
  if (freshness?.status === 'error') return 'stale';
  if (table?.isBuilt === false) return 'notBuilt';
  if (table?.isRestored) return 'restored';
  if (behind.length > 0) return 'behind';
  if (table?.isEdited) return 'edited';
  if (table?.isBorrowed) return 'borrowed';
  if (freshness?.status === 'warning') return 'ageing';
  return outcome ? undefined : 'forgotten';
}

const CONDITIONS = {
  view: { tone: 'neutral', text: 'view' },
  disabled: { tone: 'neutral', text: 'disabled' },
  unreadable: { tone: 'bad', text: 'cannot be read' },
  listed: { tone: 'neutral', text: 'listed, not performed' },
  notRun: { tone: 'neutral', text: 'not run yet' },
  notBuilt: { tone: 'neutral', text: 'has no table' },
  stale: { tone: 'bad', text: 'stale' },
  restored: { tone: 'warning', text: 'restored since its run' },
  behind: { tone: 'warning', text: 'behind its inputs' },
  edited: { tone: 'warning', text: 'edited since its run' },
  borrowed: { tone: 'neutral', text: 'built by a deferred run' },
  ageing: { tone: 'warning', text: 'getting stale' },
  forgotten: { tone: 'neutral', text: 'in no recent run' },
} as const satisfies Record<string, Status>;

export function pageNodeOf(facts: NodeFacts): PageNode {
  const { key, kind, description, tags, inputs, outcome, table, freshness } = facts;
  return {
    key,
    kind,
    description,
    tags,
    inputs,
    status: statusOf(facts),
    outcome: outcome && {
      status: workStatus(outcome.work, outcome.pass),
      runId: outcome.pass.run.runId,
      at: finishOf(outcome),
    },
    rows: table?.rows,
    quarantined: table?.quarantined,
    freshness,
  };
}

function statusOf(facts: NodeFacts): Status {
  const { underWay, undone, outcome, declared } = facts;
  const condition = conditionOf(facts);
  if (!underWay && condition && condition !== 'undone') return CONDITIONS[condition];
  const turn = underWay ?? undone ?? outcome;
  return turn ? workStatus(turn.work, turn.pass, declared?.retry) : CONDITIONS.notRun;
}
