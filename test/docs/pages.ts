import { readdirSync, readFileSync } from 'node:fs';
import { marked } from 'marked';
import { packageFile } from '../../pipeline/package-file.ts';

const markdownIn = (folder: string) =>
  readdirSync(packageFile(folder), { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith('.md'))
    .map((path) => `${folder}/${path}`);

/** Every page that a user reads, by its path in the package. */
export const PAGES = ['README.md', ...markdownIn('docs'), ...markdownIn('examples')].sort();

/** A page's Markdown tokens of some types, in order and at any depth. */
export function tokensOf(page: string, ...types: string[]) {
  const found = [];
  marked.walkTokens(marked.lexer(readFileSync(packageFile(page), 'utf8')), (token) => {
    if (types.includes(token.type)) found.push(token);
  });
  return found;
}

/** The file that a block of code stands for, where its first line is a comment that names one. */
export const fileNamedBy = (code: string) => /^(?:\/\/|--) ([\w./-]+\.\w+)\n/.exec(code)?.[1];
