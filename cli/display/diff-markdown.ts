// A diff as a comment for a pull request. Entities' names are plain words. All other text from the
// user or the data goes in code blocks, where it can be no link, mention or HTML.

import type { DiffReport, EntityDiff } from '../../pipeline/preview-report.ts';
import { formatCount } from '../../pipeline/text.ts';
import { conclusionOf, detailsOf } from './diff.ts';
import { aimed } from './output.ts';
import { printable } from './printable.ts';

// GitHub refuses a comment of more than 65,536 characters.
const LONGEST_COMMENT = 60_000;
const CUT_SHORT = 'Some details are left out, to fit a comment. `steplake diff` prints them all.';

export function diffAsMarkdown(report: DiffReport): string {
  const { entities, failures } = report;
  const blocks = [
    ...failures.map(({ entity, message }) => detailsBlock(entity, [printable(message)])),
    ...entities.map((diff) => {
      const warnings = diff.warnings.map((warning) => `Warning: ${printable(warning)}`);
      return detailsBlock(diff.entity, [...detailsOf(diff), ...warnings]);
    }),
  ].filter((block) => block !== undefined);
  const table = [
    '| Entity | Result | Added | Removed | Changed | Unchanged | Changed columns |',
    '| --- | --- | --: | --: | --: | --: | --: |',
    ...failures.map(({ entity }) => `| \`${entity}\` | **not compared** | | | | | |`),
    ...entities.map(tableRow),
  ];

  const parts = ['### steplake diff', conclusionOf(report)];
  if (entities.length + failures.length > 0) parts.push(table.join('\n'));
  let room = LONGEST_COMMENT - parts.join('\n\n').length;
  const fitting = blocks.filter((block) => {
    const length = block.length + '\n\n'.length;
    if (length > room) return false;
    room -= length;
    return true;
  });
  return [...parts, ...fitting, ...(fitting.length < blocks.length ? [aimed(CUT_SHORT)] : [])].join(
    '\n\n',
  );
}

function tableRow(diff: EntityDiff): string {
  const { entity, added, removed, changed, unchanged, columns } = diff;
  const counts = [added, removed, changed, unchanged, columns.length].map(formatCount);
  return `| \`${entity}\` | ${resultOf(diff)} | ${counts.join(' | ')} |`;
}

function resultOf({ refusal, definition, differs }: EntityDiff): string {
  if (refusal) return '**a run would refuse it**';
  if (definition === 'new') return 'new';
  return differs ? 'differs' : 'equal';
}

function detailsBlock(entity: string, lines: readonly string[]): string | undefined {
  if (lines.length === 0) return undefined;
  const text = lines.join('\n');
  const longestRun = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longestRun + 1);
  return `<details><summary><code>${entity}</code></summary>\n\n${fence}text\n${text}\n${fence}\n\n</details>`;
}
