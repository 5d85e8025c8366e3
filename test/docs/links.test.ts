import { existsSync } from 'node:fs';
import { posix } from 'node:path';
import Slugger from 'github-slugger';
import { expect, test } from 'vitest';
import { packageFile } from '../../pipeline/package-file.ts';
import { PAGES, tokensOf } from './pages.ts';

function anchorsOf(page: string) {
  const slugger = new Slugger();
  return tokensOf(page, 'heading').map(({ text }) => slugger.slug(text));
}

function isBroken(page: string, href: string) {
  // A test makes no call to the network, so an outside address is only checked for its form.
  if (href.startsWith('https://')) return !URL.canParse(href);
  const [path, anchor] = href.split('#');
  const target = path ? posix.join(posix.dirname(page), path) : page;
  if (!existsSync(packageFile(target))) return true;
  return anchor !== undefined && !anchorsOf(target).includes(anchor);
}

test('every link leads to a file, and to a heading that the file has', () => {
  const links = PAGES.flatMap((page) =>
    tokensOf(page, 'link', 'image').map(({ href }) => [page, href]),
  );
  expect(links.length).toBeGreaterThan(100);
  expect(
    links.filter(([page, href]) => isBroken(page, href)).map((link) => link.join(': ')),
  ).toEqual([]);
});

test.each(['docs/nope.md', 'docs/storage.md#nope', '#nope'])('the link %s is broken', (href) => {
  expect(isBroken('README.md', href)).toBe(true);
});
