// What a user gets: the package, installed outside this checkout.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DescribeStateMachineCommand, SFNClient } from '@aws-sdk/client-sfn';
import { GetParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../pipeline/package-file.ts';
import { DUMMY_AWS } from '../support/dynalite.ts';
import { temporaryFolder } from '../support/project.ts';
import { awsEnvironment, startMoto } from './moto.ts';
import { packed, run } from './packed.ts';

const { devDependencies } = JSON.parse(readFileSync(packageFile('package.json'), 'utf8'));
const TOOLS = ['aws-cdk', 'typescript', '@types/node'].map(
  (name) => `${name}@${devDependencies[name]}`,
);

const TYPED_USE = `
import { App, Stack } from 'aws-cdk-lib';
import { definePipeline, retryCall } from 'steplake';
import { Steplake } from 'steplake/cdk';
import { runPipeline } from 'steplake/local';

new Steplake(new Stack(new App()), 'P', { entry: 'pipeline.ts', schedule: 'rate(1 hour)' }).metricFailed();
const { summary } = await runPipeline('pipeline.ts', { mode: 'validate' });
export const rows: number = await retryCall(() => summary.totals.rowsRead);
definePipeline({
  name: 'api',
  bronze: {
    rates: {
      async *extract({ cursor, signal }) {
        if (!cursor && !signal.aborted) yield { rows: [{ usd: 1.1 }], cursor: 'next' };
      },
      columns: { usd: 'decimal(8,2)' },
      rules: { positive: 'usd > 0' },
    },
  },
});
// @ts-expect-error The types must not be any.
definePipeline({ name: 'wrong', retry: { attempts: 'three' } });
`;

test.each([
  ['the tarball', packed],
  ['a git URL, at the last commit', () => `git+file://${packageFile('.')}`],
])(
  'installed from %s, a new project runs, type-checks, synthesizes and deploys',
  async (_from, source) => {
    const [project, moto] = [temporaryFolder(), await startMoto({ interpreter: false })];
    onTestFinished(moto.stop);
    // moto finds the template's bucket in its URL only under this name.
    const endpointFor = (command: string) =>
      command === 'cdk' ? moto.endpoint.replace('127.0.0.1', 'localhost') : moto.endpoint;
    const npx = (...args: string[]) =>
      run(
        project,
        { ...awsEnvironment(endpointFor(args[0])), CDK_HOME: join(project, '.cdk') },
        'npx',
        '--no',
        '--',
        ...args,
      );
    await run(project, {}, 'npm', 'init', '--yes');
    await run(project, {}, 'npm', 'install', '--prefer-offline', await source(), ...TOOLS);

    await npx('steplake', 'init');
    expect(JSON.parse(await npx('steplake', 'run', '--json')).status).toBe('succeeded');
    await npx('steplake', 'ui', '--out', 'page.html');
    const shop = join(project, 'node_modules/steplake/examples/shop');
    expect(['README.md', '.steplake'].map((name) => existsSync(join(shop, name)))).toEqual([
      true,
      false,
    ]);
    writeFileSync(join(project, 'typed.mts'), TYPED_USE);
    await npx('tsc');
    const cdk = (...args: string[]) =>
      npx('cdk', '--no-notices', '--no-version-reporting', ...args);
    expect(await cdk('synth')).toContain('AWS::StepFunctions::StateMachine');

    await cdk('bootstrap');
    await cdk('deploy', '--app', 'cdk.out', '--require-approval', 'never');
    const stack = (await cdk('ls', '--app', 'cdk.out')).trim();
    const client = (Client) => new Client({ ...DUMMY_AWS, endpoint: moto.endpoint });
    const { Parameter } = await client(SSMClient).send(
      new GetParameterCommand({ Name: `/steplake/${stack}/Pipeline` }),
    );
    const { stateMachineArn } = JSON.parse(Parameter.Value);
    expect(
      (await client(SFNClient).send(new DescribeStateMachineCommand({ stateMachineArn })))
        .definition,
    ).toContain('PlanWave');
    expect(await npx('steplake', 'graph', '--stack', stack)).toContain('Wave 3: gold:row_counts');
  },
);
