// Follows docs/tutorial.md: it runs each command in a shell, makes each edit, and compares each output.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { tokensOf } from '../docs/pages.ts';
import { until } from '../support/faults.ts';
import { temporaryFolder } from '../support/project.ts';
import { awsEnvironment, startMoto } from './moto.ts';
import { packed } from './packed.ts';

/** Without what differs between two runs: ids, times, sizes, speeds, and the padding of tables. */
function steady(output: string) {
  return output
    .replace(/\d{8}-\d{6}-[0-9a-f]{6}/g, 'RUN')
    .replace(/[\d.]+ k?B +[\d.]+ s +[\d,]+$/gm, 'MEASURES')
    .replace(/[\d.]+ s\b/g, 'TIME')
    .replace(/ +/g, ' ')
    .trim();
}

function patternOf(shown: string) {
  const parts = steady(shown).split(/\n?^…$\n?/m);
  return new RegExp(
    `^${parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('[^]*')}$`,
  );
}

function applyEdit(path: string, diff: string) {
  const side = (mark: string) =>
    diff
      .split('\n')
      .flatMap((line) => ([' ', mark].includes(line[0]) ? line.slice(1) : []))
      .join('\n');
  const parts = readFileSync(path, 'utf8').split(side('-'));
  expect(parts).toHaveLength(2);
  writeFileSync(path, parts.join(side('+')));
}

test('the tutorial works as it is written', async () => {
  const [tarball, moto] = [await packed(), await startMoto({ interpreter: false })];
  onTestFinished(moto.stop);
  let cwd = temporaryFolder();
  const env = {
    ...process.env,
    ...awsEnvironment(moto.endpoint),
    CDK_HOME: join(cwd, '.cdk'),
    CDK_NOTICES: 'false',
    NO_COLOR: '1',
    npm_config_prefer_offline: 'true',
    npm_config_update_notifier: 'false',
  };

  async function enter(command: string, shown: string) {
    const line = command.replace('path/to/steplake-0.1.0.tgz', tarball);
    const shell = spawn('sh', ['-c', `exec 2>&1; ${line}`], { cwd, env, detached: true });
    const ended = once(shell, 'close');
    let output = '';
    shell.stdout.on('data', (chunk) => (output += chunk));
    if (command === 'npx steplake ui') {
      try {
        await until(() => output);
        const node = await fetch(`${/http\S+/.exec(output)[0]}data?path=nodes/bronze:orders`);
        expect(await node.text()).toContain('"text":"twelve","fails":true');
      } finally {
        process.kill(-shell.pid, 'SIGINT');
        await ended;
      }
    } else {
      const [code] = await ended;
      expect(code, `${command}\n${output}`).toBe(/^Run \S+ failed/m.test(shown) ? 1 : 0);
    }
    expect(steady(output), command).toMatch(patternOf(shown));
    cwd = join(cwd, /\bcd (\w+)$/.exec(command)?.[1] ?? '');
  }

  const blocks = tokensOf('docs/tutorial.md', 'code');
  expect(new Set(blocks.map(({ lang }) => lang))).toEqual(new Set(['console', 'diff']));
  for (const { lang, text } of blocks) {
    if (lang === 'diff') applyEdit(join(cwd, 'pipeline.ts'), text);
    for (const entry of lang === 'console' ? text.split(/^\$ /m).slice(1) : []) {
      const [command, ...shown] = entry.split('\n');
      await enter(command, shown.join('\n'));
    }
  }
});
