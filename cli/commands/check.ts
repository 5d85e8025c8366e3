import type { Command } from 'commander';
import type { Changes } from '../../lambdas/maintenance/stored-state.ts';
import { missingBackups } from '../../ops/engine-list.ts';
import { bindParams } from '../../pipeline/params.ts';
import { refusal } from '../../pipeline/schema/validate.ts';
import { count, listSome } from '../../pipeline/text.ts';
import {
  type CommonOptions,
  givenParams,
  localDeployment,
  subcommand,
  targetFlags,
  withDeployment,
} from '../command.ts';
import { printable, printResult } from '../display/output.ts';

export function checkCommand(program: Command): void {
  subcommand(
    program,
    'check',
    'validate the pipeline without running it, and compare it with the stored tables',
    { takesParams: true },
  ).action((options: CommonOptions, command: Command) =>
    withDeployment(command, async (deployment) => {
      // With --stack it is still the file at hand that is checked, as before a deployment.
      const deployed = options.stack ? await deployment.plan() : undefined;
      const params = { ...deployed?.deployedParams, ...givenParams(command) };
      const {
        plan,
        problems,
        warnings: advice,
      } = await localDeployment(command, deployed?.stage).check(params);
      if (problems.length > 0) throw refusal(`pipeline ${plan.name}`, problems);

      const warnings = [...advice, ...(await missingBackups(() => deployment.ledger, plan))];
      const { compareWithLake } = await import('../../lambdas/maintenance/stored-state.ts');
      const changes = await compareWithLake(deployment.lake, plan, bindParams(plan, params));
      const entities = plan.entities.length;
      const rules = plan.entities.flatMap((entity) => [
        ...entity.rules,
        ...entity.tableRules,
      ]).length;
      const lines = [
        ...warnings.map((warning) => `warning: ${warning}`),
        ...describe(changes, targetFlags(command)),
        `Pipeline ${plan.name} is valid: ${count(entities, 'entity', 'entities')} and ${count(rules, 'rule')} bind.`,
      ];
      const result = {
        pipeline: plan.name,
        stage: plan.stage,
        valid: true,
        entities,
        rules,
        warnings,
        ...changes,
      };
      printResult(options, result, () => printable(lines.join('\n')));
    }),
  );
}

function describe(changes: Changes, flags: string): string[] {
  const line = (label: string, items: readonly string[], remark = ''): string[] =>
    items.length > 0 ? [`${label}: ${listSome(items, 50)}${remark}`] : [];
  return [
    ...line('new', changes.new),
    ...line('changed', changes.changed),
    ...line(
      'renamed',
      changes.renamed.map(({ from, to }) => `${from} → ${to}`),
    ),
    ...line('orphaned', changes.orphaned, ` (steplake drop${flags} ENTITY removes one)`),
  ];
}
