// What the commands share: how they find the pipeline, read their options, and end.

import { userInfo } from 'node:os';
import { join } from 'node:path';
import {
  Argument,
  type Command,
  type CommandOptions,
  InvalidArgumentError,
  Option,
} from 'commander';
import { LocalDeployment } from '../local/local-deployment.ts';
import type { Deployment } from '../ops/deployment.ts';
import { PipelineConfigurationError } from '../pipeline/errors.ts';
import { bindParams, type GivenParams } from '../pipeline/params.ts';
import { shellWord } from '../pipeline/text.ts';

export const EXIT = { done: 0, failed: 1, wrongCall: 2, interrupted: 130 } as const;

export interface CommonOptions {
  readonly json?: boolean;
  readonly verbose?: boolean;
  readonly dir?: string;
  readonly stack?: string;
  readonly stage?: string;
  readonly param?: GivenParams;
}

/** A command's flags, less those that every command has. */
export function ownFlags<Flags extends CommonOptions>(
  flags: Flags,
): Omit<Flags, keyof CommonOptions> {
  const {
    json: _json,
    verbose: _verbose,
    dir: _dir,
    stack: _stack,
    stage: _stage,
    param: _param,
    ...own
  } = flags;
  return own;
}

export function subcommand(
  parent: Command,
  usage: string,
  description: string,
  { takesParams, ...options }: CommandOptions & { takesParams?: boolean } = {},
): Command {
  return parent
    .command(usage, options)
    .description(description)
    .option('--json', 'print one JSON value on standard output')
    .option('--verbose', 'print every stack frame of an error')
    .option('-C, --dir <folder>', 'work in this folder')
    .option(
      '--stack <name>',
      'work on the pipeline deployed in this stack; Stack/Id where it has several',
    )
    .option('--stage <name>', 'work on this local pipeline stage, such as dev')
    .addOption(
      new Option('--param <name=value>', "a parameter's value; repeat it for each")
        .argParser(takesParams ? toParams : toStageParam)
        .hideHelp(!takesParams),
    );
}

export function runArgument(): Argument {
  return new Argument('[run]', "the run's id, or a unique prefix of it").default('last');
}

/** Hides `--stack` from a command's help, and refuses it whether it comes before or after the name. */
export function refuseStack(command: Command): void {
  command.options.find(({ long }) => long === '--stack')?.hideHelp();
  command.hook('preAction', () => {
    if (command.optsWithGlobals<CommonOptions>().stack === undefined) return;
    throw new PipelineConfigurationError(
      `${command.name()} works on the project's files on this machine, so it takes no --stack.`,
      { suggestion: 'Leave --stack out.' },
    );
  });
}

export function folderOf(command: Command): string {
  return command.optsWithGlobals<CommonOptions>().dir ?? '.';
}

function stageOf(command: Command): string | undefined {
  const { param, stage = param?.stage } = command.optsWithGlobals<CommonOptions>();
  if (stage === (param?.stage ?? stage)) return stage?.toString();
  throw new PipelineConfigurationError(
    `--stage is ${stage}, and --param stage is ${param?.stage}.`,
    { suggestion: 'Give one.' },
  );
}

/** The values of `--param`. The stage is not among them: it picks the deployment. */
export function givenParams(command: Command): GivenParams | undefined {
  const { stage: _stage, ...params } = command.opts<CommonOptions>().param ?? {};
  return Object.keys(params).length > 0 ? params : undefined;
}

export function localDeployment(command: Command, stage = stageOf(command)): LocalDeployment {
  return new LocalDeployment(join(folderOf(command), 'pipeline.ts'), { stage });
}

export async function withDeployment(
  command: Command,
  work: (deployment: Deployment) => Promise<void>,
): Promise<void> {
  const { stack } = command.optsWithGlobals<CommonOptions>();
  // An unset shell variable must not turn a command for a stack on the local tables.
  if (stack === '')
    throw new PipelineConfigurationError('--stack is empty.', {
      suggestion: "Give the stack's name, or leave --stack out to work on this machine.",
    });
  // Loaded only when it is needed, as the AWS SDK is slow to load.
  const deployment = stack
    ? await (await import('../ops/stack/find-stack.ts')).findStack(stack)
    : localDeployment(command);
  const stage = stageOf(command);
  // A stack has exactly one stage, so this refuses a --stage that names another.
  if (stack && stage) bindParams(await deployment.plan(), { stage });
  await work(deployment).finally(() => deployment.close());
}

/** How to call steplake again on the same pipeline, for the commands that it suggests. */
export function targetFlags(command: Command): string {
  const { dir, stack } = command.optsWithGlobals<CommonOptions>();
  return Object.entries({ '-C': dir, '--stack': stack, '--stage': stageOf(command) })
    .map(([flag, value]) => (value ? ` ${flag} ${shellWord(value)}` : ''))
    .join('');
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

function toParams(text: string, earlier: GivenParams = {}): GivenParams {
  const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name) return { ...earlier, [name]: value };
  throw new InvalidArgumentError('Write it like region=eu.');
}

function toStageParam(text: string): GivenParams {
  if (text.startsWith('stage=')) return toParams(text);
  throw new InvalidArgumentError('Of the parameters, this command takes only stage.');
}

export interface DecisionOptions extends CommonOptions {
  readonly by?: string;
}

/** A subcommand that records a person's decision. */
export function decisionCommand(parent: Command, usage: string, description: string): Command {
  return subcommand(parent, usage, description).option(
    '--by <name>',
    'the name to record with the decision (default: your user name)',
  );
}

/** Who decides and when, for the record. */
export function decisionNow(by: string = userInfo().username): { by: string; at: string } {
  return { by, at: new Date().toISOString() };
}
