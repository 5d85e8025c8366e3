import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Admitted, EffectOperations, RESOLUTIONS } from '../../ops/effect-operations.ts';
import { type EffectView, isSettled } from '../../ops/effect-views.ts';
import { truncate } from '../../pipeline/error-record.ts';
import { shellWord } from '../../pipeline/text.ts';
import {
  type CommonOptions,
  type DecisionOptions,
  decisionCommand,
  decisionNow,
  subcommand,
  targetFlags,
  withDeployment,
} from '../command.ts';
import { formatTime } from '../display/format.ts';
import { printData, printError, printResult, withAimedMessages } from '../display/output.ts';
import { printable } from '../display/printable.ts';
import { formatTable } from '../display/table.ts';

const MAX_REASON_LENGTH = 1000;

export function effectsCommand(program: Command): void {
  const effects = program
    .command('effects')
    .description(
      'list, retry, reopen or resolve effects: calls to other systems, such as sending an email',
    );

  subcommand(effects, 'list', 'list the effects that are waiting (the default)', {
    isDefault: true,
  })
    .option('--all', 'also list those that are complete or have failed permanently')
    .action((options: CommonOptions & { all?: boolean }, command: Command) =>
      withOperations(command, async ({ views, problems }) => {
        for (const problem of problems) printError(problem);
        const shown = withAimedMessages(views.filter((view) => options.all || !isSettled(view)));
        const none =
          problems.length > 0
            ? 'Keys may be waiting. They cannot be listed until that is fixed.'
            : 'No effect is waiting.';
        printData(options, shown, () =>
          shown.length > 0 ? formatViews(shown, targetFlags(command)) : none,
        );
      }),
    );

  decisionCommand(
    effects,
    'retry <ids...>',
    'allow exactly one more attempt of each effect',
  ).action((given: string[], options: DecisionOptions, command: Command) =>
    withOperations(command, async (operations) => {
      const ids = operations.fullIds(given);
      const admitted: Admitted[] = [];
      for (const id of ids) admitted.push(await operations.retry(id, decisionNow(options.by)));
      printResult(
        options,
        { admitted: ids },
        () => `One more attempt is allowed. ${whatFollows(admitted, targetFlags(command))}`,
      );
    }),
  );

  decisionCommand(
    effects,
    'reopen <ids...>',
    'allow one more attempt of each effect that failed permanently',
  )
    .option('--reason <text>', 'the reason to record with the decision', toReason)
    .action((given: string[], options: DecisionOptions & { reason?: string }, command: Command) =>
      withOperations(command, async (operations) => {
        const ids = operations.fullIds(given);
        const reopening = { ...decisionNow(options.by), reason: options.reason };
        const admitted: Admitted[] = [];
        for (const id of ids) admitted.push(await operations.reopen(id, reopening));
        printResult(
          options,
          { reopened: ids },
          () => `Reopened. ${whatFollows(admitted, targetFlags(command))}`,
        );
      }),
    );

  decisionCommand(
    effects,
    'resolve <ids...>',
    'record the outcome of an ambiguous effect, or stop retrying a failed one',
  )
    .addOption(
      new Option('--as <outcome>', 'what happened in the other system')
        .choices(['succeeded', 'not-performed', 'failed'])
        .makeOptionMandatory(),
    )
    .action(
      (
        given: string[],
        options: DecisionOptions & { as: keyof typeof RESOLUTIONS },
        command: Command,
      ) =>
        withOperations(command, async (operations) => {
          const ids = operations.fullIds(given);
          for (const id of ids) await operations.resolve(id, options.as, decisionNow(options.by));
          const next =
            options.as === 'not-performed'
              ? ` To try again: steplake effects retry${targetFlags(command)} ${ids.join(' ')}`
              : '';
          printResult(
            options,
            { resolved: ids, as: options.as },
            () => `Resolved as ${options.as}.${next}`,
          );
        }),
    );
}

function withOperations(
  command: Command,
  work: (operations: EffectOperations) => Promise<void>,
): Promise<void> {
  return withDeployment(command, async (deployment) => {
    const { EffectOperations } = await import('../../ops/effect-operations.ts');
    await work(await EffectOperations.open(deployment));
  });
}

function toReason(text: string): string {
  if (text.length <= MAX_REASON_LENGTH) return text;
  throw new InvalidArgumentError(`Give up to ${MAX_REASON_LENGTH} characters.`);
}

function whatFollows(admitted: readonly Admitted[], flags: string): string {
  const lines = admitted.flatMap(({ onlyInRun, openCircuit }) => [
    onlyInRun
      ? `A new run would not find the same row. This makes one attempt: steplake run${flags} --resume ${onlyInRun}`
      : 'The next run or resume that performs effects makes one attempt.',
    ...(openCircuit
      ? [
          `The circuit of ${openCircuit} is open, so that attempt waits for its cool-down, or for: steplake circuits reset${flags} ${shellWord(openCircuit)}`,
        ]
      : []),
  ]);
  return [...new Set(lines)].join('\n');
}

function formatViews(views: readonly EffectView[], flags: string): string {
  const table = formatTable(
    [
      { title: 'id', cell: ({ effectId }) => effectId },
      { title: 'effect', cell: ({ effect }) => effect },
      { title: 'key', cell: ({ key }) => truncate(key.join(', '), 40) },
      { title: 'status', cell: ({ status, due }) => status + (due ? ' (due)' : '') },
      { title: 'tries', right: true, cell: ({ attempts }) => String(attempts) },
      {
        title: 'answer',
        cell: ({ result, error }) => truncate(result ?? error?.message ?? '', 80),
      },
    ],
    views,
  );
  const waits = (status: EffectView['status']): boolean =>
    views.some((view) => view.status === status && !view.due);
  return [
    `${table}\n`,
    ...views.flatMap(({ effectId, reopened = [] }) =>
      reopened.map(({ by, at, reason }) =>
        printable(
          `${effectId} was reopened by ${by} at ${formatTime(at)} UTC${reason ? `: ${reason}` : '.'}`,
        ),
      ),
    ),
    ...(views.some(({ due }) => due)
      ? ['The next run that performs effects attempts those that are due.']
      : []),
    ...(waits('failed-retryable')
      ? [`Allow one more attempt: steplake effects retry${flags} ID`]
      : []),
    ...(waits('failed')
      ? [`Reopen one that failed for good: steplake effects reopen${flags} ID`]
      : []),
    ...(waits('ambiguous')
      ? [
          `Say what happened: steplake effects resolve${flags} ID --as succeeded|not-performed|failed`,
        ]
      : []),
  ]
    .join('\n')
    .trimEnd();
}
