import { stripVTControlCharacters } from 'node:util';
import { isPlaced } from '../../lambdas/run/engines/placement.ts';
import type { ErasureReport } from '../../pipeline/erasure-report.ts';
import { messageOf } from '../../pipeline/error-record.ts';
import { isPermanent, PipelineConfigurationError } from '../../pipeline/errors.ts';
import { fingerprint } from '../../pipeline/fingerprint.ts';
import type { HealthReport } from '../../pipeline/health.ts';
import type { LineageGraph } from '../../pipeline/lineage-graph.ts';
import { isEntityKey, type NodeKey } from '../../pipeline/names.ts';
import { DEFAULT_STAGE } from '../../pipeline/params.ts';
import { feedsOf, nodeOf, type Plan, planNodes } from '../../pipeline/plan.ts';
import { aimCommands } from '../../pipeline/suggested-commands.ts';
import type { Deployment } from '../deployment.ts';
import { listErasures } from '../erase/erase.ts';
import { healthAttention } from '../health-attention.ts';
import { readHealth } from '../health-report.ts';
import { readLineage } from '../lineage.ts';
import { sourceSeries } from '../source-series.ts';
import { columnsOf } from './columns.ts';
import { declarationOf } from './declared.ts';
import { erasuresAttention } from './erasures.ts';
import { Expiring } from './expiring.ts';
import type { Attention, EffectsView, FeedsView, NodeView, PageState } from './model.ts';
import { factsOfPlan, factsOfRuns, pageNodeOf } from './node-facts.ts';
import { historyOf } from './node-history.ts';
import { overallStatus } from './overall-status.ts';
import { quarantineOf } from './quarantine.ts';
import { type ReadRun, RUNS_LISTED, RunReader } from './run-reader.ts';
import { runLineOf, runViewOf } from './run-views.ts';
import {
  effectsAttention,
  enginesAttention,
  hasEffects,
  readEffects,
  readEngines,
} from './services.ts';
import { owedWork, standingFrom, Turns } from './standing.ts';
import { readStoredTables, type StoredTables } from './stored-tables.ts';
import { workAttention } from './work-attention.ts';

export interface PageTarget {
  /** The flags that a suggested command needs to reach this pipeline, such as ` -C shop`. */
  readonly flags: string;
  /** Whether the pipeline polls by itself during an outage, as a deployed one does. */
  readonly polls: boolean;
}

interface Definition {
  /** The latest that compiled, if any has. */
  readonly plan?: Plan;
  readonly hash: string;
  readonly problem?: string;
}

/** The pipeline and its runs at one moment. */
interface Moment extends Definition {
  readonly runs: readonly ReadRun[];
  readonly turns: Turns;
  /** Changes with the plan, and whenever a run settles a node. */
  readonly basis: string;
}

const LEVELS: readonly Attention['level'][] = ['error', 'warning', 'note'];

/** Answers the page's questions about a deployment. It only reads. */
export class PageSource {
  private readonly runs: RunReader;
  private lastDefinition: Definition = { hash: '' };
  private readonly definition = new Expiring<Definition>();
  private readonly owed = new Expiring<Set<string>>();
  private readonly tables = new Expiring<StoredTables>();
  private readonly lineage = new Expiring<LineageGraph>();
  private readonly effects = new Expiring<EffectsView>();
  private readonly erasures = new Expiring<ErasureReport[]>();
  private readonly feeds = new Expiring<FeedsView['readings']>();
  private readonly node = new Expiring<NodeView>();

  constructor(
    private readonly deployment: Deployment,
    private readonly target: PageTarget,
  ) {
    this.runs = new RunReader(deployment);
  }

  /** One of the `Resources`, as JSON. An unknown path is a `PipelineConfigurationError`. */
  async json(path: string): Promise<string> {
    return this.toJson(await this.read(await this.moment(), path));
  }

  /** All that the page links to and `others`, as one JSON object by path. */
  async allJson(others: readonly string[]): Promise<string> {
    const moment = await this.moment();
    const state = await this.state(moment);
    const all: Record<string, unknown> = { state };
    const runIds = [...state.runs, ...state.attention, ...state.nodes.map((node) => node.outcome)];
    const paths = new Set([
      ...state.views,
      ...state.nodes.map(({ key }) => `nodes/${key}`),
      ...runIds.flatMap((one) => (one?.runId ? `runs/${one.runId}` : [])),
      ...others,
    ]);
    for (const path of paths) all[path] = await this.read(moment, path);
    return this.toJson(all);
  }

  private async read(moment: Moment, path: string): Promise<unknown> {
    const { plan, basis } = moment;
    const [, kind, name = ''] = /^(\w+)(?:\/(.+))?$/s.exec(path) ?? [];
    if (path === 'state') return this.state(moment);
    if (kind === 'runs') return runViewOf(this.runs, await this.runs.find(name), plan);
    if (kind === 'nodes')
      return this.node.get(`${basis} ${name}`, () => this.nodeView(moment, name as NodeKey));
    if (plan && path === 'feeds') return this.feedsView(plan, basis);
    if (plan && path === 'effects') return this.effectsView(plan, basis);
    if (plan && path === 'engines') return readEngines(this.deployment, plan);
    throw new PipelineConfigurationError(`The page has nothing at ${path}.`);
  }

  /** Messages lose their colour codes, and their commands gain the flags. Rows' values stay as they are. */
  private toJson(resource: unknown): string {
    const { flags } = this.target;
    const told = (text: string): string => aimCommands(stripVTControlCharacters(text), flags);
    return JSON.stringify(resource, (field, value: unknown) => {
      if (!MESSAGE_FIELDS.includes(field)) return value;
      if (typeof value === 'string') return told(value);
      return Array.isArray(value) ? value.map(told) : value;
    });
  }

  private async moment(): Promise<Moment> {
    const definition = await this.definition.get('', () => this.compile());
    const expected = definition.plan ? planNodes(definition.plan).filter((one) => one.enabled) : [];
    const runs = await this.runs.history((sofar) => {
      const turns = new Turns(sofar);
      return expected.every((node) => {
        const { outcome, listed } = standingFrom(turns.of(node));
        return outcome ?? listed;
      });
    });
    const progress = runs.map(({ passes: [{ summary }] }) => [
      summary.runId,
      summary.pass,
      summary.totals,
    ]);
    const basis = fingerprint([definition.hash, progress]);
    const owed = await this.owed.get(basis, () => owedWork(this.deployment, runs));
    return { ...definition, runs, turns: new Turns(runs, owed), basis };
  }

  private async compile(): Promise<Definition> {
    try {
      const plan = await this.deployment.plan();
      this.lastDefinition = { plan, hash: fingerprint(plan) };
      return this.lastDefinition;
    } catch (error) {
      return { ...this.lastDefinition, problem: messageOf(error) };
    }
  }

  private async state({ plan, problem, runs, turns, basis }: Moment): Promise<PageState> {
    const { deployment } = this;
    const { flags } = this.target;
    const health = plan && (await readHealth(deployment, plan));
    const nodes = plan
      ? factsOfPlan(
          plan,
          turns,
          await this.tables.get(basis, () => readStoredTables(deployment, plan, turns)),
          health?.freshness ?? [],
        )
      : factsOfRuns(runs, turns);
    const attention = [
      ...(problem ? [brokenPipeline(problem, flags)] : []),
      ...workAttention(nodes, runs, flags),
      ...(plan && health && runs.length > 0
        ? await this.outsideAttention(plan, health, basis)
        : []),
    ].sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
    const lines = runs.slice(0, RUNS_LISTED).map(runLineOf);
    const stage = plan?.stage ?? runs[0]?.run.stage;
    const views = {
      feeds: plan && feedsOf(plan),
      effects: plan && hasEffects(plan),
      engines: plan?.entities.some(isPlaced),
    };
    return {
      name: plan?.name ?? runs[0]?.run.pipeline ?? 'steplake',
      stage: stage === DEFAULT_STAGE ? undefined : stage,
      flags,
      readAt: new Date().toISOString(),
      problem,
      status: overallStatus(attention, lines),
      attention,
      nodes: nodes.map(pageNodeOf),
      runs: lines,
      views: (['feeds', 'effects', 'engines'] as const).filter((name) => views[name]),
    };
  }

  private async outsideAttention(
    plan: Plan,
    health: HealthReport,
    basis: string,
  ): Promise<Attention[]> {
    const { flags } = this.target;
    return [
      ...healthAttention(health, plan, this.target).map(({ about, entity, ...item }) => ({
        ...item,
        nodes: entity && [entity],
        view: about === 'feeds' ? about : undefined,
      })),
      ...(hasEffects(plan)
        ? effectsAttention(await this.effectsView(plan, basis), plan, flags)
        : []),
      ...erasuresAttention(
        await this.erasures.get(basis, () => listErasures(this.deployment)),
        flags,
      ),
      ...enginesAttention(await readEngines(this.deployment, plan), flags),
    ];
  }

  private effectsView(plan: Plan, basis: string): Promise<EffectsView> {
    return this.effects.get(basis, () => readEffects(this.deployment, plan));
  }

  private async feedsView(plan: Plan, basis: string): Promise<FeedsView> {
    const feeds = feedsOf(plan);
    if (!feeds) throw new PipelineConfigurationError(`Pipeline ${plan.name} declares no feeds.`);
    const health = await readHealth(this.deployment, plan);
    const { asOf } = health;
    const readings = await this.feeds.get(basis, async () =>
      asOf
        ? sourceSeries(this.deployment, plan, feeds, Date.parse(asOf) - feeds.latencySeconds * 1000)
        : undefined,
    );
    return { from: feeds.from, health, readings };
  }

  private async nodeView({ plan, turns, basis }: Moment, key: NodeKey): Promise<NodeView> {
    const { deployment } = this;
    const declared = plan && (nodeOf(plan, key) ?? plan.views?.find((view) => view.key === key));
    const history = historyOf(turns.of(declared ?? { key }));
    const view = {
      key,
      ...declarationOf(declared),
      history,
      columns: [],
      quarantine: [],
      problems: [],
    };
    if (!plan || !declared || !isEntityKey(key)) return view;
    try {
      const lineage = await this.lineage.get(basis, () => readLineage(deployment, plan));
      return {
        ...view,
        columns: await columnsOf(deployment, plan, lineage, key),
        assumed: lineage.tables.find((table) => table.key === key)?.assumed,
        quarantine: 'rules' in declared ? await quarantineOf(deployment, plan, declared) : [],
      };
    } catch (error) {
      if (!isPermanent(error)) throw error;
      return {
        ...view,
        problems: [`Its columns and quarantine cannot be read: ${messageOf(error)}`],
      };
    }
  }
}

const MESSAGE_FIELDS = [
  'title',
  'details',
  'message',
  'stack',
  'note',
  'warnings',
  'how',
  'problem',
  'problems',
];

function brokenPipeline(problem: string, flags: string): Attention {
  return {
    level: 'error',
    title: 'The pipeline cannot be loaded',
    details: [problem],
    steps: [{ why: 'After you have fixed it', command: `steplake check${flags}` }],
  };
}
