import { execFileSync } from 'node:child_process';
import { pathToFileURL } from 'node:url';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { packageFile } from '../../pipeline/package-file.ts';
import { until } from '../support/faults.ts';
import { Project } from '../support/project.ts';

let browser: Browser;
beforeAll(async () => {
  const executablePath =
    process.env.CHROMIUM ??
    execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  browser = await chromium.launch({
    executablePath,
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
});
afterAll(() => browser?.close());

async function open(url: string) {
  const page = await browser.newPage();
  const problems = [];
  page.on('console', (message) => problems.push(message.text()));
  page.on('request', (request) => request.isNavigationRequest() || problems.push(request.url()));
  await page.goto(url);
  return { page, problems };
}

it('shows the sensors example from one file, which loads nothing', async () => {
  const project = new Project('');
  execFileSync(process.execPath, [packageFile('examples/sensors/play.mjs')], { stdio: 'pipe' });
  await project.cli('ui', '-C', packageFile('examples/sensors'), '--out', 'page.html');
  const { page, problems } = await open(pathToFileURL(project.path('page.html')).href);

  expect(await page.locator('.lights li.green').count()).toBe(4);
  expect(
    await page
      .locator('.lamp')
      .first()
      .evaluate((lamp) => getComputedStyle(lamp).backgroundColor),
  ).toBe('rgb(26, 127, 69)');
  expect(await page.locator('#readings svg').count()).toBe(5);
  expect(await page.locator('#readings rect.gap').allTextContents()).toEqual(
    Array(2).fill('No live readings for 55 min 0 s from 2026-03-01 08:30:00 UTC'),
  );
  expect(await page.locator('#trends rect').count()).toBe(6);
  await page.setViewportSize({ width: 390, height: 800 });
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(390);
  expect(problems).toEqual([]);
});

it("shows a failed run with its attempts, waits and remedy, and users' text as text", async () => {
  const markup = '"></title></pre><img src=x onerror=alert(1)><script>alert(2)</script>';
  const project = new Project(`
    bronze: {
      api: { *extract() { throw new Error(${JSON.stringify(markup)}); }, columns: { id: 'bigint' }, rules: 'unchecked', retry: { attempts: 3, baseWaitSeconds: 0.1 } },
      notes: { *extract() { yield [{ id: 1 }, { id: ${JSON.stringify(markup)} }]; }, columns: { id: 'bigint' }, rules: 'unchecked', threshold: 0, description: ${JSON.stringify(markup)} },
    },
    silver: { after: { sql: 'from bronze.api', rules: 'unchecked' } }`);
  const first = await project.run({ select: ['notes'] });
  const { runId } = await project.run();
  const { child } = project.start('ui', '--port', '0');
  let said = '';
  child.stdout.on('data', (chunk) => (said += chunk));
  await until(() => said);
  const { page, problems } = await open(/http\S+/.exec(said)[0]);

  expect(
    await page.locator('.node').evaluateAll((nodes) => nodes.map((node) => node.classList[1])),
  ).toEqual(['red', 'green', 'yellow']);
  expect(
    await page
      .getByLabel('Attempts of bronze:api')
      .locator('rect')
      .evaluateAll((bars) => bars.map((bar) => bar.classList[1])),
  ).toEqual(['red', 'wait', 'red', 'wait', 'red']);
  expect(await page.locator('#errors pre').first().textContent()).toBe(markup);
  expect(await page.locator('#errors').textContent()).toContain(`steplake run --resume ${runId}`);
  expect(await page.locator('#quarantine').textContent()).toContain('<img src=x');
  expect(await page.locator('img, script').count()).toBe(0);

  await page.locator('#trends a').first().click();
  expect(await page.locator('#timeline h2').textContent()).toContain(first.runId);
  expect(problems).toEqual([]);
});
