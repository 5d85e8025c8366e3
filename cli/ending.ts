// How the process ends: what a failure prints, its exit code, and the value that `--json` still owes.

import { CommanderError } from 'commander';
import { explainAccessError } from '../ops/stack/access-errors.ts';
import { formatTrace, formatUserTrace, toErrorRecord } from '../pipeline/error-record.ts';
import * as errors from '../pipeline/errors.ts';
import { EXIT } from './command.ts';
import { outputMode, printError, printOwedJson, setOutputMode } from './display/output.ts';

const { PipelineConfigurationError, PipelineExecutionError } = errors;

const INTERRUPTED = { name: 'Interrupted', message: 'The command was stopped before it finished.' };

let usageText = '';

/** Takes what commander would write to standard output: the help, or the version. */
export function printUsage(text: string): void {
  if (outputMode().json) usageText += text;
  else process.stdout.write(text);
}

/** Runs the command line, and reports however it ends. */
export async function runToEnd(parse: () => Promise<unknown>): Promise<void> {
  // A call that cannot be parsed has no options, so until then the words decide.
  const words = process.argv.slice(2);
  const flags = words.includes('--') ? words.slice(0, words.indexOf('--')) : words;
  setOutputMode({ json: flags.includes('--json'), verbose: flags.includes('--verbose') });

  if (outputMode().json) answerSignals();
  process.on('uncaughtException', (thrown) => {
    reportFailure(thrown);
    process.exit();
  });
  try {
    await parse();
    printOwedJson(process.exitCode === EXIT.interrupted ? { error: INTERRUPTED } : null);
  } catch (thrown) {
    if (thrown instanceof CommanderError) reportUsage(thrown);
    else reportFailure(explainAccessError(thrown));
  }
}

/** A signal that no command is listening for still ends the process, after the value. */
function answerSignals(): void {
  for (const signal of ['SIGINT', 'SIGTERM']) {
    const answer = (): void => {
      if (process.listenerCount(signal) > 1) return;
      process.off(signal, answer);
      printOwedJson({ error: INTERRUPTED });
      process.stdout.write('', () => process.kill(process.pid, signal));
    };
    process.on(signal, answer);
  }
}

/** Commander has already written its own errors to standard error. */
function reportUsage({ code, exitCode, message }: CommanderError): void {
  process.exitCode = exitCode === 0 ? EXIT.done : EXIT.wrongCall;
  if (exitCode === 0) {
    printOwedJson({ [code === 'commander.version' ? 'version' : 'help']: usageText.trimEnd() });
    return;
  }
  const problem = code === 'commander.help' ? 'Name a command.' : message.replace(/^error: /, '');
  printOwedJson({ error: { name: PipelineConfigurationError.name, message: problem } });
}

function reportFailure(thrown: unknown): void {
  const error = toErrorRecord(thrown);
  const { name, message } = error;
  const wrongCall = thrown instanceof PipelineConfigurationError;
  // An error that comes from a worker has kept its name, but not its class.
  const explained = Object.hasOwn(errors, name);
  const isPlain =
    wrongCall || thrown instanceof PipelineExecutionError || name === PipelineExecutionError.name;
  const lines = [isPlain ? message : `${name}: ${message}`];
  if (outputMode().verbose) lines.push(formatTrace(error));
  else if (!isPlain && !explained)
    lines.push(formatUserTrace(error), 'Add --verbose for the stack trace.');
  printError(lines.filter(Boolean).join('\n'));
  printOwedJson({ error: { name, message } });
  process.exitCode = wrongCall ? EXIT.wrongCall : EXIT.failed;
}
