import { createInterface } from 'node:readline/promises';
import { PipelineConfigurationError, PipelineExecutionError } from '../pipeline/errors.ts';

/** Returns only if the user agrees. It never waits on a script, which cannot answer. */
export async function confirm(question: string, { yes }: { yes?: boolean }): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY) {
    throw new PipelineConfigurationError(
      'Nothing was changed, as there is no terminal to ask on.',
      {
        suggestion: 'To go ahead, add --yes.',
      },
    );
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    // Ctrl-C and Ctrl-D close it.
    terminal.once('close', () => resolve(''));
    terminal.question(`${question} [y/N] `).then(resolve, () => resolve(''));
  });
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new PipelineExecutionError('Nothing was changed.');
}
