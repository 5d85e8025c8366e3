import { execFileSync } from 'node:child_process';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { packageFile } from '../../pipeline/package-file.ts';
import { unpack } from '../fixtures/format-1/archive.mjs';
import { startEngine } from '../support/engines.ts';
import { files, Project, range, sql, temporaryFolder } from '../support/project.ts';
import { addressOf, faultsOf, useBrowser, visit } from './browser.ts';

const open = useBrowser();
const served = async (project: Project) => {
  const ui = project.start('ui', '--port', '0');
  return { ...ui, ...(await open(await addressOf(ui.child))) };
};
const saved = async (project: Project, ...flags: string[]) => {
  expect(await project.cli('ui', '--out', 'page.html', ...flags)).toMatchObject({ code: 0 });
  return open(pathToFileURL(project.path('page.html')).href);
};

const MARKUP = '"></title></pre></script><!--<img src=x onerror=alert(1)><script>alert(2)</script>';
const shop = (query = 'from bronze.api') => `
  bronze: {
    api: { *extract() { if (!fs.existsSync(here + 'up')) throw new Error(${JSON.stringify(MARKUP)}); yield [{ id: 1 }]; },
      columns: { id: 'bigint' }, rules: 'unchecked', retry: { attempts: 2, baseWaitSeconds: 0.1 }, dependency: 'api' },
    notes: { *extract() { yield [{ id: 1 }, { id: ${JSON.stringify(MARKUP)} }]; }, columns: { id: 'bigint' },
      rules: { small: 'id < 5' }, threshold: 0, description: ${JSON.stringify(MARKUP)} },
  },
  silver: { after: { sql: '${query}', rules: 'unchecked' } },`;

it('shows the sensors example from one file, with the alert that its backfill found', async () => {
  execFileSync(process.execPath, [packageFile('examples/sensors/play.mjs')], { stdio: 'pipe' });
  const { page, problems } = await saved(new Project(''), '-C', packageFile('examples/sensors'));
  expect(await page.getByRole('region', { name: 'Needs attention' }).textContent()).toMatch(
    /pond_high \(critical severity\) was missed at 2026-03-01T08:52/,
  );

  await visit(page, '#/feeds', 'Feeds');
  expect(await page.locator('.lights .badge').allTextContents()).toEqual(Array(4).fill('green'));
  expect(
    await page
      .getByRole('img', { name: /No live readings for 55 min 0 s from 2026-03-01 08:30:00/ })
      .count(),
  ).toBe(2);
  expect(await page.locator('.chart svg').count()).toBe(5);
  expect(await faultsOf(page)).toEqual([]);
  await page.setViewportSize({ width: 390, height: 800 });
  expect(await faultsOf(page)).toEqual([]);
  expect(problems).toEqual([]);
});

it("shows users' text as text in each view, which passes axe at both widths and in both schemes", async () => {
  const project = new Project(`${shop()}
    gold: { big: { sql: 'from bronze.notes', rules: 'unchecked', labels: ['large'] } },
    effects: { send: { sql: 'select distinct id from bronze.notes', key: 'id', perform() {} } }`);
  await startEngine(project, 'large');
  const { runId } = await project.run();
  const { page, problems } = await saved(project);
  expect(await page.locator('.error pre').first().textContent()).toBe(`Error: ${MARKUP}`);

  const views = {
    '#/tables': 'Tables',
    '#/tables/bronze:notes': 'bronze:notes',
    '#/graph': 'Graph',
    '#/runs': 'Runs',
    [`#/runs/${runId}`]: runId,
    '#/effects': 'Effects',
    '#/engines': 'Engines',
    '#/': '1 problem needs fixing',
  };
  for (const [width, colorScheme] of [
    [1280, 'light'],
    [360, 'dark'],
  ]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    for (const [route, heading] of Object.entries(views)) {
      await visit(page, route, heading);
      expect([route, width, await faultsOf(page)]).toEqual([route, width, []]);
      expect(await page.locator('#app img, #app script').count()).toBe(0);
    }
  }
  await visit(page, '#/tables/bronze:notes', 'bronze:notes');
  expect(await page.locator('mark').first().textContent()).toBe(MARKUP);
  expect((await page.locator('.sample dd').first().boundingBox()).width).toBeGreaterThan(150);
  expect(problems).toEqual([]);
});

it('updates in place, through a typo, a resume and the end of its server', async () => {
  const project = new Project(shop());
  const first = await project.run({ select: ['notes'] });
  const { runId } = await project.run();
  const { page, problems, child, ended } = await served(project);
  await page.setViewportSize({ width: 1280, height: 300 });

  await visit(page, `#/runs/${runId}`, runId);
  await page.getByText('Stack frames').first().click();
  await page.evaluate(() => scrollTo(0, 150));
  await page
    .getByText('Stack frames')
    .first()
    .evaluate((summary) => Object.assign(window, { summary }));
  await project.load({ select: ['notes'] });
  await page.getByText('This is an old run').waitFor();
  expect(
    await page.evaluate(() => window.summary.isConnected && window.summary.parentElement.open),
  ).toBe(true);
  expect(await page.evaluate(() => scrollY)).toBeGreaterThanOrEqual(150);

  project.define(shop('selec 1 from'));
  await page.getByRole('alert').filter({ hasText: 'cannot be loaded' }).waitFor();
  await visit(page, '#/runs', 'Runs');
  expect(await page.locator('tbody tr').count()).toBe(3);
  expect((await project.cli('ui', '--out', 'broken.html')).code).toBe(0);
  expect(project.read('broken.html')).toContain(first.runId);

  project.define(shop()).write('up', '');
  await project.load({ resume: runId });
  await page.getByText('2 passes: failed, then succeeded').waitFor();
  await page.getByText('Nothing has failed or fallen behind').waitFor();
  expect(await page.getByRole('alert').count()).toBe(0);
  expect(problems).toEqual([]);

  child.kill('SIGINT');
  await ended;
  await page.getByText('The present state is unknown').waitFor();
});

it('returns to the same place with the Back button, and opens at the run that is asked for', async () => {
  const project = new Project(shop());
  const { runId } = await project.run();
  const { page } = await saved(project, '--run', 'last');
  expect(page.url()).toContain(`#/runs/${runId}`);
  await page.setViewportSize({ width: 1280, height: 300 });
  await page.evaluate(() => scrollTo(0, 200));
  await page.waitForFunction(() => history.state?.scrollY === 200);
  await visit(page, '#/tables/bronze:notes', 'bronze:notes');
  expect(await page.evaluate(() => scrollY)).toBe(0);
  await page.goBack();
  await page.getByRole('heading', { name: runId }).waitFor();
  expect(await page.evaluate(() => scrollY)).toBe(200);
});

it('draws 200 entities with whole names, and finds and follows one by keyboard', async () => {
  const name = (index: number) => `salesforce_opportunity_history_${index}`;
  const each = (make) => Object.fromEntries(range(100).map((index) => [name(index), make(index)]));
  const definition = {
    bronze: each(() => files({ id: 'bigint' })),
    silver: each((index) =>
      sql(`from bronze.${name(index)} union all from bronze.${name(((index * 7) % 100) + 1)}`),
    ),
  };
  const { page, problems } = await saved(new Project(JSON.stringify(definition).slice(1, -1)));
  await visit(page, '#/graph', 'Graph');
  const boxes = await page.locator('.node').evaluateAll((nodes) =>
    nodes.map((node) => {
      const [box, title] = ['rect', '.title'].map((part) =>
        node.querySelector(part).getBoundingClientRect(),
      );
      return {
        x: box.x,
        y: box.y,
        height: box.height,
        fits: title.right <= box.right,
        text: title.height,
      };
    }),
  );
  expect(boxes).toHaveLength(200);
  expect(boxes.filter(({ fits, text }) => !fits || text < 10)).toEqual([]);
  expect(
    boxes.filter((a) =>
      boxes.some((b) => a !== b && a.x === b.x && Math.abs(a.y - b.y) < a.height),
    ),
  ).toEqual([]);

  await page.keyboard.press('Tab');
  await page.keyboard.type('silver history_42');
  for (let stop = 0; stop < 4; stop++) await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await page.locator('.node.chosen').waitFor();
  expect(await page.locator('.node.upstream .title').allTextContents()).toEqual([
    `bronze:${name(42)}`,
    `bronze:${name(95)}`,
  ]);
  expect(await page.locator('.node').count()).toBe(3);

  await page.reload();
  await page.getByRole('button', { name: 'Show everything' }).click();
  await page.locator('.node.apart').first().waitFor();
  expect(await page.locator('.edge.lit').count()).toBe(2);
  const widthOfChosen = async () => (await page.locator('.node.chosen').boundingBox()).width;
  const before = await widthOfChosen();
  await page.getByRole('button', { name: 'Zoom in' }).click();
  expect(await widthOfChosen()).toBeGreaterThan(before);
  expect(problems).toEqual([]);
});

it('--out replaces only a page that it saved', async () => {
  const project = new Project(shop());
  const before = project.read('pipeline.ts');
  expect(await project.cli('ui', '--out', 'pipeline.ts')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('is not a page that steplake saved'),
  });
  expect(project.read('pipeline.ts')).toBe(before);
  for (const _time of [1, 2]) expect((await project.cli('ui', '--out', 'a.html')).code).toBe(0);
});

it('suggests no first run of a pipeline that does not compile', async () => {
  const { page } = await saved(new Project('bronze: {{'));
  const shown = await page.locator('main').textContent();
  expect(shown).toContain('steplake check');
  expect(shown).not.toContain('steplake run');
});

it('shows a project in stored format 1, with dates that do not overlap on a phone', async () => {
  const project = new Project('');
  await unpack({ shop: project.folder, finance: temporaryFolder() });
  const { page } = await saved(project);
  await visit(page, '#/feeds', 'Feeds');
  for (let width = 320; width <= 640; width += 20) {
    await page.setViewportSize({ width, height: 800 });
    const gaps = await page.evaluate(async () => {
      await new Promise(requestAnimationFrame);
      const axis = document.querySelector('.chart [aria-label="x-axis tick label"]');
      const dates = [...axis.querySelectorAll('text')]
        .filter((label) => label.textContent)
        .map((label) => label.getBoundingClientRect());
      return dates.slice(1).map(({ left }, index) => left - dates[index].right);
    });
    expect(Math.min(...gaps), `the gap between dates at ${width} pixels`).toBeGreaterThan(0);
  }
});
