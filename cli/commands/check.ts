import type { Command } from 'commander';
import { refusal } from '../../pipeline/schema/validate.ts';
import { count } from '../../pipeline/text.ts';
import { type CommonOptions, localDeployment, subcommand } from '../command.ts';
import { printable, printResult } from '../display/output.ts';

export function checkCommand(program: Command): void {
  subcommand(
    program,
    'check',
    'validate the pipeline and bind every query and rule, without running it',
  ).action(async (options: CommonOptions, command: Command) => {
    const { plan, problems, warnings } = await localDeployment(command).check();
    if (problems.length > 0) throw refusal(`pipeline ${plan.name}`, problems);

    const entities = plan.entities.length;
    const rules = plan.entities.flatMap((entity) => [...entity.rules, ...entity.tableRules]).length;
    const verdict = `Pipeline ${plan.name} is valid: ${count(entities, 'entity', 'entities')} and ${count(rules, 'rule')} bind.`;
    printResult(options, { pipeline: plan.name, valid: true, entities, rules, warnings }, () =>
      printable([...warnings.map((warning) => `warning: ${warning}`), verdict].join('\n')),
    );
  });
}
