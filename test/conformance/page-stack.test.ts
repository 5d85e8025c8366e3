import { spawn } from 'node:child_process';
import { expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../pipeline/package-file.ts';
import { addressOf, useBrowser, visit } from './browser.ts';
import { Cloud } from './cloud/cloud.ts';

const entry = new URL('cloud/preview.ts', import.meta.url).pathname;
const cloud = new Cloud(() => ({ entry }));
const open = useBrowser();

test("the page shows a stack's failure, lineage and quarantine, and only reads", async () => {
  await cloud.land('a.csv', `id,cents\n${'1,1\n'.repeat(50)}2,much\n`);
  await cloud.run({});
  await cloud.land('b.csv', 'id,cents\nx,y\n');
  const { runId } = await cloud.run({});
  const callsBefore = cloud.gateway.calls.length;

  const command = [packageFile('dist/cli/main.js'), 'ui', '--port', '0', '--stack', cloud.stack];
  const child = spawn(process.execPath, command, {
    cwd: cloud.folder,
    env: cloud.environmentOf('Operator'),
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const { page, problems } = await open(await addressOf(child));
  expect(await page.locator('h1').textContent()).toContain('1 problem needs fixing');
  const commands = await page.locator('.command code').allTextContents();
  expect(commands).toContain(`steplake run --stack ${cloud.stack} --resume ${runId}`);
  expect(commands.filter((one) => !one.includes(`--stack ${cloud.stack}`))).toEqual([]);

  await visit(page, '#/tables/bronze:orders', 'bronze:orders');
  expect(await page.locator('mark').textContent()).toBe('much');
  expect(await page.getByRole('region', { name: 'Columns' }).textContent()).toContain(
    'silver.paid.amount',
  );
  expect(problems).toEqual([]);
  expect(cloud.deniedCalls()).toEqual([]);
  const actions = cloud.gateway.calls.slice(callsBefore).map(({ action }) => action);
  expect(actions.filter((action) => !/:(Get|List|Query|Describe)/.test(action))).toEqual([]);
});
