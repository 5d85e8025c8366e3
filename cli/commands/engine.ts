import { join } from 'node:path';
import type { Command } from 'commander';
import * as z from 'zod';
import { runEngine } from '../../local/local-engine.ts';
import { DEFAULT_ENGINE_LIMITS } from '../../pipeline/aws-settings.ts';
import { labelsSchema } from '../../pipeline/schema/placement.ts';
import { validate } from '../../pipeline/schema/validate.ts';
import { numberBetween, wholeNumber } from '../../pipeline/schema/values.ts';
import {
  type CommonOptions,
  folderOf,
  subcommand,
  toList,
  toNumber,
  withDeployment,
} from '../command.ts';
import { printResult } from '../display/output.ts';
import { startProgress } from '../display/progress.ts';

export function engineCommand(program: Command): void {
  subcommand(
    program,
    'engine',
    'make this machine a steplake engine, which runs the entities that have its labels',
  )
    .requiredOption('--labels <labels...>', 'what this machine offers, such as big,eu', toList)
    .option(
      '--max-entities <n>',
      'the most entities to run at once',
      toNumber,
      DEFAULT_ENGINE_LIMITS.entities,
    )
    .option(
      '--max-cpu <percent>',
      'start no entity above this CPU load',
      toNumber,
      DEFAULT_ENGINE_LIMITS.cpuPercent,
    )
    .option(
      '--max-memory <percent>',
      'start no entity above this use of memory',
      toNumber,
      DEFAULT_ENGINE_LIMITS.memoryPercent,
    )
    .option(
      '--spark-master <url>',
      "where spark-submit sends jobs (default: Spark's own; with --stack, EMR Serverless)",
    )
    .action((options: CommonOptions & { sparkMaster?: string }, command: Command) =>
      withDeployment(command, (deployment) => {
        const percentage = numberBetween(0, 100, 'percentage');
        const schema = z.object({
          labels: labelsSchema,
          maxEntities: wholeNumber(1, 200),
          maxCpu: percentage,
          maxMemory: percentage,
        });
        const {
          labels,
          maxEntities: entities,
          maxCpu: cpuPercent,
          maxMemory: memoryPercent,
        } = validate(schema, options, 'engine options');
        const setup = {
          entry: join(folderOf(command), 'pipeline.ts'),
          labels,
          limits: { entities, cpuPercent, memoryPercent },
          sparkMaster: options.sparkMaster,
        };
        return runEngine(deployment, setup, startProgress(false).log, (id) =>
          printResult(
            options,
            { id, labels },
            () => `Engine ${id} is ready, with ${labels.join(', ')}. Ctrl-C hands its work over.`,
          ),
        );
      }),
    );
}
