// Engines on a synthesized stack: one from the Fargate image's own files, and one from the command line.
import { spawn } from 'node:child_process';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../pipeline/package-file.ts';
import { until } from '../support/faults.ts';
import { Cloud } from './cloud/cloud.ts';

const cloud = new Cloud((stack, { folder }) => {
  writeFileSync(
    join(folder, 'pipeline.ts'),
    `
    import { existsSync, writeFileSync } from 'node:fs';
    import { definePipeline } from 'steplake';
    export default definePipeline({ name: 'big', bronze: { a: {
      async *extract({ cursor = 0 }) {
        if (cursor === 0) yield { rows: [{ id: 1 }], cursor: 1 };
        writeFileSync('${folder}/halfway', '');
        while (!existsSync('${folder}/go')) await new Promise((done) => setTimeout(done, 50));
        if (cursor < 2) yield { rows: [{ id: 2 }], cursor: 2 };
      },
      columns: { id: 'bigint' }, rules: 'unchecked', step: { maxPages: 1 }, labels: ['big'], failover: { lostAfterSeconds: 10 },
    } } });`,
  );
  const engines = { labels: ['big'], limits: { cpuPercent: 100, memoryPercent: 100 } };
  return {
    entry: join(folder, 'pipeline.ts'),
    vpc: Vpc.fromVpcAttributes(stack, 'Vpc', {
      vpcId: 'vpc-12345678',
      availabilityZones: ['a'],
      privateSubnetIds: ['subnet-12345678'],
      privateSubnetRouteTableIds: ['rtb-1'],
    }),
    engines,
  };
});

function start(args: string[], env: object) {
  const child = spawn(process.execPath, args, {
    cwd: cloud.folder,
    env: { ...env, TMPDIR: cloud.folder },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  return child;
}

test('a machine that joined takes over from a killed Fargate engine, each within its role', async () => {
  const [[, task]] = cloud.template.all('AWS::ECS::TaskDefinition');
  const variables = Object.fromEntries(
    task.ContainerDefinitions[0].Environment.map(({ Name, Value }) => [Name, Value]),
  );
  const image = readdirSync(cloud.outdir).find((name) =>
    existsSync(join(cloud.outdir, name, 'Dockerfile')),
  );
  const fargate = start([join(cloud.outdir, image, 'index.mjs')], {
    ...cloud.environmentOf('ShopHandlersProcessRole'),
    ...variables,
  });
  const running = cloud.run({});
  await until(() => existsSync(join(cloud.folder, 'halfway')));

  const flags = [
    '--labels',
    'big',
    '--max-cpu',
    '100',
    '--max-memory',
    '100',
    '--stack',
    cloud.stack,
  ];
  const joined = start(
    [packageFile('dist/cli/main.js'), 'engine', ...flags],
    cloud.environmentOf('Machine'),
  );
  fargate.kill('SIGKILL');
  writeFileSync(join(cloud.folder, 'go'), '');

  const run = await running;
  expect(run.of('bronze:a')).toMatchObject({
    status: 'succeeded',
    rowsWritten: 2,
    engine: { id: expect.stringContaining(`-${joined.pid}-`), failovers: 1 },
  });
  expect(await cloud.query('select id from bronze.a')).toEqual([[1], [2]]);
  expect(cloud.deniedCalls()).toEqual([]);
});
