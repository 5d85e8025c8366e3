import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import type { Command } from 'commander';
import { messageOf } from '../../pipeline/error-record.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import {
  type CommonOptions,
  subcommand,
  targetFlags,
  toWholeNumber,
  withDeployment,
} from '../command.ts';
import { printResult } from '../display/output.ts';

interface UiOptions extends CommonOptions {
  readonly port: number;
  readonly out?: string;
  readonly run?: string;
}

export function uiCommand(program: Command): void {
  subcommand(program, 'ui', 'show health, runs and errors on one read-only page')
    .option('--port <n>', 'serve it on this port of 127.0.0.1; 0 is any', toWholeNumber, 4780)
    .option('--out <file>', 'write it as one HTML file instead')
    .option('--run <run>', 'show this run (default: the last)')
    .action((options: UiOptions, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { gatherPage } = await import('../../ops/page-data.ts');
        const { renderPage } = await import('../ui/page.ts');
        const { out } = options;
        const render = async (runId = options.run): Promise<string> =>
          renderPage(await gatherPage(deployment, runId), {
            flags: targetFlags(command),
            served: !out,
          });

        // The page is rendered once before serving, so that a wrong folder or run fails here and
        // not in the browser.
        const page = await render();
        if (out) {
          await writeFile(out, page).catch((error: unknown) => {
            throw new PipelineConfigurationError(
              `The page cannot be written: ${messageOf(error)}.`,
              { suggestion: 'Give --out a file in a folder that exists.' },
            );
          });
          return printResult(options, { file: out }, () => `Wrote ${out}.`);
        }

        const { LOOPBACK, servePage } = await import('../ui/server.ts');
        const server = await servePage(options.port, render);
        const url = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/`;
        printResult(options, { url }, () => `The page is at ${url} until you press Ctrl-C.`);
        await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
        server.close().closeAllConnections();
      }),
    );
}
