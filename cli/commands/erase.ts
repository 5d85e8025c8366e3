import { type Command, Option } from 'commander';
import type { Deployment } from '../../ops/deployment.ts';
import type { EraseOptions, ErasureOutcome } from '../../ops/erase/erase.ts';
import type { ErasureReport } from '../../pipeline/erasure-report.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { completeId } from '../../pipeline/id-prefix.ts';
import { count } from '../../pipeline/text.ts';
import {
  type CommonOptions,
  EXIT,
  givenParams,
  subcommand,
  targetFlags,
  withDeployment,
} from '../command.ts';
import { confirm } from '../confirm.ts';
import { formatPreview, formatReport, formatRequests } from '../display/erasure.ts';
import { printError, printResult } from '../display/output.ts';
import { askedFor } from '../erasure-ids.ts';
import { watchPass } from '../follow-run.ts';

interface Flags
  extends CommonOptions,
    Pick<EraseOptions, 'force' | 'performEffects' | 'ignoreLabels'> {
  readonly ids?: string;
  readonly resume?: boolean;
  readonly receipt?: string;
  readonly yes?: boolean;
}

export function eraseCommand(program: Command): void {
  subcommand(
    program,
    'erase [subject=id...]',
    "delete one person's rows from every table; with no argument, list the erasure requests",
    {
      takesParams: true,
    },
  )
    .option('--ids <file>', "a file of the subject's ids, one on each line")
    .addOption(new Option('--resume', 'continue the pending requests').conflicts('ids'))
    .addOption(
      new Option('--receipt <request>', 'show the receipt of one request').conflicts([
        'ids',
        'resume',
      ]),
    )
    .option('-y, --yes', 'do not ask for confirmation')
    .option('--force', "rebuild a downstream table even if that loses other people's history")
    .option(
      '--perform-effects',
      'also deliver the deletes to exports that have a write function, in a local run',
    )
    .option(
      '--ignore-labels',
      'run entities that have labels in the ordinary worker, and not on your own machines',
    )
    .option('--quiet', 'print no progress')
    .action((words: string[], flags: Flags, command: Command) => {
      if (words.length > 0 && (flags.resume || flags.receipt !== undefined)) {
        throw new PipelineConfigurationError('--resume and --receipt take no subject.', {
          suggestion: 'Leave one or the other out.',
        });
      }
      const asked =
        words.length > 0 || flags.ids !== undefined ? askedFor(words, flags.ids) : undefined;
      return withDeployment(command, async (deployment) => {
        const { eraseSubject, listErasures, resumeErasures } = await import(
          '../../ops/erase/erase.ts'
        );
        const options = optionsFor(command, deployment);
        const format = (report: ErasureReport): string =>
          formatReport(report, targetFlags(command));
        if (asked) {
          const report = conclude(command, await eraseSubject(deployment, asked, options));
          printResult(flags, report, () => format(report));
        } else if (flags.resume) {
          const reports: ErasureReport[] = [];
          for await (const outcome of resumeErasures(deployment, options)) {
            reports.push(conclude(command, outcome));
            if (process.exitCode === EXIT.interrupted) break;
          }
          printResult(
            flags,
            reports,
            () => reports.map(format).join('\n\n') || 'No request is pending.',
          );
        } else {
          const reports = await listErasures(deployment);
          const one = flags.receipt === undefined ? undefined : findRequest(reports, flags.receipt);
          printResult(flags, one ?? reports, () => (one ? format(one) : formatRequests(reports)));
        }
      });
    });
}

function optionsFor(command: Command, deployment: Deployment): EraseOptions {
  const { force, performEffects, ignoreLabels, yes } = command.opts<Flags>();
  return {
    force,
    performEffects,
    ignoreLabels,
    params: givenParams(command),
    log: ({ message }) => printError(message),
    confirm(preview) {
      printError(formatPreview(preview));
      return confirm(`Erase ${count(preview.ids, 'id')} of ${preview.subject} for good?`, { yes });
    },
    watch: (start) => watchPass(command, deployment, start),
  };
}

/** A failed run is told even if the request is done, as when only a check has failed. */
function conclude(command: Command, { report, run }: ErasureOutcome): ErasureReport {
  const hasFailed = run !== undefined && run.status !== 'succeeded';
  if (hasFailed)
    printError(
      `Run ${run.runId} did not succeed: steplake show${targetFlags(command)} ${run.runId}`,
    );
  if (hasFailed || report.status !== 'done') process.exitCode ??= EXIT.failed;
  return report;
}

function findRequest(reports: readonly ErasureReport[], given: string): ErasureReport {
  const id = completeId(
    'request',
    given,
    reports.map(({ request }) => request),
  );
  const found = reports.find(({ request }) => request === id);
  if (found) return found;
  throw new PipelineConfigurationError('There is no such request.', {
    suggestion: 'steplake erase lists them.',
  });
}
