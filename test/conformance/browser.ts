import { execFileSync } from 'node:child_process';
import axe from 'axe-core';
import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { until } from '../support/faults.ts';

/** Starts Chromium for a file of tests. `problems` gathers errors, and each request that is not for the page's data. */
export function useBrowser() {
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

  return async (url: string) => {
    const page = await browser.newPage();
    onTestFinished(() => page.close());
    page.setDefaultTimeout(60_000);
    const problems = [];
    page.on('console', (message) => problems.push(message.text()));
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('request', (request) => {
      const isOwn =
        request.isNavigationRequest() || request.url().startsWith(new URL('/data?', url).href);
      if (!isOwn) problems.push(request.url());
    });
    await page.goto(url);
    await page.locator('h1').waitFor();
    return { page, problems };
  };
}

/** The address that a starting `steplake ui` prints. */
export async function addressOf(child) {
  let said = '';
  child.stdout.on('data', (chunk) => (said += chunk));
  await until(() => said);
  return /http\S+/.exec(said)[0];
}

/** Goes to a view, and waits for its heading. */
export async function visit(page: Page, route: string, heading: string | RegExp) {
  await page.evaluate((hash) => location.assign(hash), route);
  await page.getByRole('heading', { level: 1, name: heading }).waitFor();
}

/** What axe finds wrong with the view at hand, and whether it is wider than the screen. */
export async function faultsOf(page: Page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run());
  const faults = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
  const isTooWide = await page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
  return isTooWide ? [...faults, 'wider than the screen'] : faults;
}
