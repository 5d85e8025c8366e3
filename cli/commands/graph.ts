import type { Command } from 'commander';
import { Graph } from '../../pipeline/graph.ts';
import { groupBy } from '../../pipeline/group-by.ts';
import { LAYERS, type NodeKey, tableName } from '../../pipeline/names.ts';
import { type Plan, planNodes } from '../../pipeline/plan.ts';
import { parseRunOptions } from '../../pipeline/run-options.ts';
import { NOTHING_CHANGED } from '../../pipeline/selection.ts';
import { count } from '../../pipeline/text.ts';
import { type CommonOptions, givenParams, subcommand, toList, withDeployment } from '../command.ts';
import { lineageAsJson } from '../display/lineage.ts';
import { printData } from '../display/output.ts';
import { printable } from '../display/printable.ts';

interface Options extends CommonOptions {
  readonly mermaid?: boolean;
  readonly select?: string[];
  readonly exclude?: string[];
  readonly layers?: string[];
}

export function graphCommand(program: Command): void {
  subcommand(
    program,
    'graph',
    'print the order in which entities run, and a Mermaid diagram of their dependencies',
    {
      takesParams: true,
    },
  )
    .option('--mermaid', 'print the diagram alone')
    .option('--layers <layers...>', 'only these of bronze, silver and gold', toList)
    .option('--select <entities...>', 'only these entities, written as for run --select', toList)
    .option('--exclude <entities...>', 'all but these, written as in --select', toList)
    .action((options: Options, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { select, exclude, layers } = options;
        const scope = parseRunOptions({ select, exclude, layers, params: givenParams(command) });
        const plan = await deployment.plan();
        const { resolveSelection } = await import('../../ops/select.ts');
        const selected = new Set(await resolveSelection(deployment, plan, scope));
        const drawing = drawingOf(plan, selected);
        const traced = async (): Promise<object[]> => {
          const { readLineage } = await import('../../ops/lineage.ts');
          return lineageAsJson(await readLineage(deployment, plan, scope.params), selected);
        };
        const lineage = options.json ? await traced() : undefined;
        printData(options, { ...drawing, lineage }, () => {
          if (options.mermaid) return drawing.mermaid;
          return selected.size > 0 ? printable(formatDrawing(drawing)) : NOTHING_CHANGED;
        });
      }),
    );
}

interface Described {
  readonly entity: NodeKey;
  readonly description?: string;
  readonly tags?: readonly string[];
  readonly metadata?: Readonly<Record<string, unknown>>;
}

interface Drawing {
  readonly pipeline: string;
  /** The stored entities of each layer. */
  readonly counts: Readonly<Record<string, number>>;
  readonly waves: readonly NodeKey[][];
  readonly edges: Graph['edges'];
  readonly entities: readonly (Described & { version?: string | number; enabled: boolean })[];
  readonly views: readonly Described[];
  readonly mermaid: string;
}

function drawingOf(plan: Plan, selected: ReadonlySet<NodeKey>): Drawing {
  const isSelected = ({ key }: { key: NodeKey }): boolean => selected.has(key);
  const byWave = groupBy(planNodes(plan).filter(isSelected), ({ wave }) => wave);
  const waves = [...byWave.values()].map((nodes) => nodes.map(({ key }) => key));
  const edges = Graph.of(plan).edges.filter(
    ({ from, to }) => selected.has(from) && selected.has(to),
  );
  const entities = plan.entities
    .filter(isSelected)
    .map(({ key, description, version, tags, metadata, enabled }) => ({
      entity: key,
      description,
      version,
      tags,
      metadata,
      enabled,
    }));
  const views = (plan.views ?? [])
    .filter(isSelected)
    .map(({ key, description, tags, metadata }) => ({ entity: key, description, tags, metadata }));
  const counts = Object.fromEntries(
    LAYERS.map((layer) => [
      layer,
      entities.filter(({ entity }) => entity.startsWith(`${layer}:`)).length,
    ]),
  );
  const mermaid = toMermaid({ waves, views, edges });
  return { pipeline: plan.name, counts, waves, edges, entities, views, mermaid };
}

function formatDrawing({
  pipeline,
  counts,
  waves,
  edges,
  entities,
  views,
  mermaid,
}: Drawing): string {
  const perLayer = LAYERS.map((layer) => `${counts[layer]} ${layer}`).join(', ');
  const sizes = [
    `${count(entities.length, 'entity', 'entities')} (${perLayer})`,
    ...(views.length > 0 ? [count(views.length, 'view')] : []),
    count(edges.length, 'dependency', 'dependencies'),
    count(waves.length, 'wave'),
  ];
  const described = [...entities, ...views.map((view) => ({ ...view, enabled: true }))];
  return [
    `Pipeline ${pipeline}: ${sizes.join(', ')}`,
    '',
    ...waves.map((keys, index) => `Wave ${index + 1}: ${keys.join(', ')}`),
    ...(views.length > 0 ? [`Views: ${views.map(({ entity }) => entity).join(', ')}`] : []),
    ...described.flatMap(({ entity, description, enabled }) =>
      description || !enabled
        ? [`  ${entity}${enabled ? '' : ' (disabled)'}${description ? `: ${description}` : ''}`]
        : [],
    ),
    '',
    mermaid,
  ].join('\n');
}

/** A view has round ends. */
function toMermaid({ waves, views, edges }: Pick<Drawing, 'waves' | 'views' | 'edges'>): string {
  const id = (key: NodeKey): string => key.replace(':', '_');
  return [
    'flowchart LR',
    ...waves.flat().map((key) => `  ${id(key)}["${tableName(key)}"]`),
    ...views.map(({ entity }) => `  ${id(entity)}(["${tableName(entity)}"])`),
    ...edges.map(({ from, to }) => `  ${id(from)} --> ${id(to)}`),
  ].join('\n');
}
