import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import type { Command } from 'commander';
import { showRun } from '../../ops/run-history.ts';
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

// Every 2 seconds locally, and every 10 on AWS, where each read is paid for.
const POLLS_PER_REFRESH = 10;

export function uiCommand(program: Command): void {
  subcommand(program, 'ui', 'explore tables, lineage and runs on a read-only web page')
    .option('--port <n>', 'serve it on this port of 127.0.0.1; 0 is any', toWholeNumber, 4780)
    .option('--out <file>', 'write it as one HTML file instead')
    .option('--run <run>', 'open the page at this run')
    .action((options: UiOptions, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { PageSource } = await import('../../ops/page/page-source.ts');
        const { renderDocument } = await import('../ui/document.ts');
        const polls = command.optsWithGlobals<CommonOptions>().stack !== undefined;
        const source = new PageSource(deployment, { flags: targetFlags(command), polls });
        const idOf = async (run: string | undefined): Promise<string | undefined> =>
          run === undefined ? undefined : (await showRun(deployment, run)).runId;

        const { out } = options;
        if (out) {
          const { savePage } = await import('../ui/save.ts');
          await savePage(out, async () => {
            const run = await idOf(options.run);
            return renderDocument({ run, saved: await source.allJson(run ? [`runs/${run}`] : []) });
          });
          return printResult(options, { file: out }, () => `Wrote ${out}.`);
        }

        // A wrong folder or run should fail here, and not in the browser.
        const [, given] = await Promise.all([source.json('state'), idOf(options.run)]);
        // A later run could make a prefix ambiguous, while `last` is meant to follow the latest.
        const first = options.run === 'last' ? 'last' : given;
        const { LOOPBACK, servePage } = await import('../ui/server.ts');
        const refreshMs = deployment.pollMs * POLLS_PER_REFRESH;
        const server = await servePage(options.port, {
          document: async (run = first) =>
            renderDocument({ run: await idOf(run || undefined), refreshMs }),
          json: (path) => source.json(path),
        });
        const url = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/`;
        printResult(options, { url }, () => `The page is at ${url} until you press Ctrl-C.`);
        await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
        server.close().closeAllConnections();
      }),
    );
}
