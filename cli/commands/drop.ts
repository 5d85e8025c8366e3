import type { Command } from 'commander';
import { leaseOf } from '../../lambdas/run/pass.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import { bindParams } from '../../pipeline/params.ts';
import type { Plan } from '../../pipeline/plan.ts';
import { isCalled } from '../../pipeline/selection.ts';
import { listSome } from '../../pipeline/text.ts';
import { type CommonOptions, subcommand, withDeployment } from '../command.ts';
import { confirm } from '../confirm.ts';
import { printError, printResult } from '../display/output.ts';

export function dropCommand(program: Command): void {
  subcommand(program, 'drop <entities...>', 'delete tables that the pipeline no longer declares')
    .option('-y, --yes', 'do not ask')
    .action((names: string[], options: CommonOptions & { yes?: boolean }, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { compareWithLake } = await import('../../lambdas/maintenance/stored-state.ts');
        const { folderOf } = await import('../../lambdas/lake/table.ts');
        const { lake } = deployment;
        const plan = await deployment.plan();
        const { orphaned } = await compareWithLake(lake, plan, bindParams(plan));
        const dropped = [...new Set(names.map((name) => findOrphan(plan, orphaned, name)))];

        for (const key of dropped)
          printError(`${key}: its rows, quarantine and history in ${lake.locate(folderOf(key))}`);
        await confirm('Delete these for good?', options);
        await leaseOf(deployment).voidCheckpoints();
        for (const key of dropped) {
          // In this order, a drop that is cut short leaves an orphan, which can be dropped again.
          await deployment.unregister(key);
          await lake.deleteFolder(`${folderOf(key)}/`);
        }
        printResult(options, { dropped }, () => `Dropped ${dropped.join(', ')}.`);
      }),
    );
}

function findOrphan(plan: Plan, orphaned: readonly EntityKey[], name: string): EntityKey {
  const [found, ...others] = orphaned.filter((key) => isCalled(key, name));
  if (found && others.length === 0) return found;
  if (found) {
    throw new PipelineConfigurationError(`${name} is in more than one layer.`, {
      suggestion: `Say ${[found, ...others].join(' or ')}.`,
    });
  }
  const user =
    plan.entities.find(({ key }) => isCalled(key, name)) ??
    plan.entities.find(({ renamedFrom }) => isCalled(renamedFrom, name));
  throw new PipelineConfigurationError(
    `${name} is no orphan${user ? `, as the pipeline declares ${user.key}` : ''}.`,
    {
      suggestion:
        orphaned.length > 0 ? `The orphans are ${listSome(orphaned, 20)}.` : 'There is none.',
    },
  );
}
