// What the commands share: how they find the pipeline, read their options, and end.
import { join } from 'node:path';
import { type Command, type CommandOptions, InvalidArgumentError } from 'commander';
import type { Deployment } from '../local/deployment.ts';
import { LocalDeployment } from '../local/local-deployment.ts';
import { shellWord } from '../pipeline/text.ts';

export const EXIT = { done: 0, failed: 1, wrongCall: 2, interrupted: 130 } as const;

export interface CommonOptions {
  readonly json?: boolean;
  readonly dir?: string;
  readonly stack?: string;
}

export function subcommand(
  parent: Command,
  usage: string,
  description: string,
  options?: CommandOptions,
): Command {
  return parent
    .command(usage, options)
    .description(description)
    .option('--json', 'print one JSON value on standard output')
    .option('-C, --dir <folder>', 'work in this folder')
    .option(
      '--stack <name>',
      'work on the pipeline deployed in this stack; Stack/Id where it has several',
    );
}

export function folderOf(command: Command): string {
  return command.optsWithGlobals<CommonOptions>().dir ?? '.';
}

export function localDeployment(command: Command): LocalDeployment {
  return new LocalDeployment(join(folderOf(command), 'pipeline.ts'));
}

export async function withDeployment(
  command: Command,
  work: (deployment: Deployment) => Promise<void>,
): Promise<void> {
  const { stack } = command.optsWithGlobals<CommonOptions>();
  // Loaded only when it is needed, as the AWS SDK is slow to load.
  const deployment = stack
    ? await (await import('./stack/find-stack.ts')).findStack(stack)
    : localDeployment(command);
  await work(deployment).finally(() => deployment.close());
}

/** How to call steplake again on the same pipeline, for the commands that it suggests. */
export function targetFlags(command: Command): string {
  const { dir, stack } = command.optsWithGlobals<CommonOptions>();
  if (stack) return ` --stack ${shellWord(stack)}`;
  return dir ? ` -C ${shellWord(dir)}` : '';
}

export function toNumber(text: string): number {
  if (/^\d*\.?\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a number that is not negative.');
}

export function toWholeNumber(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number.');
}

/** Gathers a list that is given with commas, with spaces, or by repeating the option. */
export function toList(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, ...text.split(/[,\s]+/).filter(Boolean)];
}
