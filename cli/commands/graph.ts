import type { Command } from 'commander';
import { LAYERS, type NodeKey, tableName } from '../../pipeline/names.ts';
import type { Plan } from '../../pipeline/plan.ts';
import { planNodes } from '../../pipeline/plan.ts';
import { count } from '../../pipeline/text.ts';
import { type CommonOptions, subcommand, withDeployment } from '../command.ts';
import { printable, printResult } from '../display/output.ts';

export function graphCommand(program: Command): void {
  subcommand(program, 'graph', "print the pipeline's waves, counts and Mermaid diagram")
    .option('--mermaid', 'print the diagram alone')
    .action((options: CommonOptions & { mermaid?: boolean }, command: Command) =>
      withDeployment(command, async (deployment) => {
        const plan = await deployment.plan();
        const waves: NodeKey[][] = [];
        for (const { key, wave } of planNodes(plan))
          waves[wave - 1] = [...(waves[wave - 1] ?? []), key];
        const edges = planNodes(plan).flatMap(({ key, upstream }) =>
          upstream.map((from) => ({ from, to: key })),
        );
        const counts = Object.fromEntries(
          LAYERS.map((layer) => [
            layer,
            waves.flat().filter((key) => key.startsWith(`${layer}:`)).length,
          ]),
        );
        const entities = plan.entities.map(({ key, description, version, metadata, enabled }) => ({
          entity: key,
          description,
          version,
          metadata,
          enabled,
        }));
        const mermaid = toMermaid(plan);

        const perLayer = LAYERS.map((layer) => `${counts[layer]} ${layer}`).join(', ');
        const lines = [
          `Pipeline ${plan.name}: ${count(plan.entities.length, 'entity', 'entities')} (${perLayer}), ${count(edges.length, 'dependency', 'dependencies')}, ${count(waves.length, 'wave')}`,
          '',
          ...waves.map((keys, index) => `Wave ${index + 1}: ${keys.join(', ')}`),
          ...entities.flatMap(({ entity, description, enabled }) =>
            description || !enabled
              ? [
                  `  ${entity}${enabled ? '' : ' (disabled)'}${description ? `: ${description}` : ''}`,
                ]
              : [],
          ),
          '',
          mermaid,
        ];
        printResult(
          options,
          { pipeline: plan.name, counts, waves, edges, entities, mermaid },
          () => (options.mermaid ? mermaid : printable(lines.join('\n'))),
        );
      }),
    );
}

function toMermaid(plan: Plan): string {
  const entities = planNodes(plan);
  const id = (key: NodeKey): string => key.replace(':', '_');
  const nodes = entities.map(({ key }) => `  ${id(key)}["${tableName(key)}"]`);
  const edges = entities.flatMap(({ key, upstream }) =>
    upstream.map((from) => `  ${id(from)} --> ${id(key)}`),
  );
  return ['flowchart LR', ...nodes, ...edges].join('\n');
}
