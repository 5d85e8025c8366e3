import { readdirSync, readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { describe, expect, test } from 'vitest';
import { targetFlags } from '../../cli/command.ts';
import { program } from '../../cli/program.ts';
import { packageFile } from '../../pipeline/package-file.ts';
import {
  aimCommands,
  aimMessages,
  COMMANDS,
  paramFlags,
} from '../../pipeline/suggested-commands.ts';

const DEV = ' -C shop --stage dev';
const PROD = ' -C shop --stack Prod --stage prod';

describe('aimCommands', () => {
  test.each([
    ['Start with steplake run.', DEV, `Start with steplake run${DEV}.`],
    ['Try: steplake run', ' -C ..', 'Try: steplake run -C ..'],
    [
      '(steplake drop a) or `steplake diff`',
      DEV,
      `(steplake drop${DEV} a) or \`steplake diff${DEV}\``,
    ],
    ['steplake runs lists them.', DEV, `steplake runs${DEV} lists them.`],
    ['steplake sources validate -- -a', DEV, `steplake sources validate${DEV} -- -a`],
    ['steplake skip a b, or steplake run', DEV, `steplake skip${DEV} a b, or steplake run${DEV}`],
    [
      "steplake skip a 'my steplake run 1.csv'",
      DEV,
      `steplake skip${DEV} a 'my steplake run 1.csv'`,
    ],
    [
      'steplake run',
      " -C 'a steplake run $& '\\''s'",
      "steplake run -C 'a steplake run $& '\\''s'",
    ],
    ['Use steplake run --stage dev.', DEV, `Use steplake run${DEV}.`],
    ['steplake run --stage other, or', DEV, 'steplake run -C shop --stage other, or'],
    ['steplake show --stack Prod/A x', PROD, 'steplake show -C shop --stack Prod/A x'],
    ['steplake init.', PROD, 'steplake init -C shop.'],
    ['steplake run --defer-stack NAME', PROD, 'steplake run -C shop --defer-stack NAME'],
  ])('%s with%s', (text, flags, aimed) => {
    expect(aimCommands(text, flags)).toBe(aimed);
    expect(aimCommands(aimed, flags)).toBe(aimed);
  });

  test.each([
    'steplake does not read it.',
    'steplake running late',
    'steplake maintain is at work on the tables.',
    'The oldest that steplake maintain has kept is 3.',
    'left out with steplake skip: a.csv',
    'It is in /srv/steplake run 2',
    'such as {"id":"1","note":"try \\"this\\" or steplake run now"}',
  ])('leaves alone: %s', (text) => {
    expect(aimCommands(text, DEV)).toBe(text);
  });

  test('gives parameters only to commands that would build other rows without them', () => {
    const params = paramFlags({ region: 'e u', end: 'etc.' });
    const text = 'steplake run --force; steplake run --resume r; steplake skip a b';
    const aimed = `steplake run${DEV} --param 'region=e u' --param 'end=etc.' --force; steplake run${DEV} --resume r; steplake skip${DEV} a b`;
    expect(aimCommands(text, DEV + params)).toBe(aimed);
    expect(aimCommands(aimCommands(text, params), DEV + params)).toBe(aimed);
  });

  test("aims a report's messages, and none of its data", () => {
    const [plain, aimed] = ['steplake run', `steplake run${DEV}`];
    const data = { file: plain, samples: [{ message: plain }], at: new Date(0), none: null };
    expect(aimMessages({ ...data, error: { message: plain }, warnings: [plain] }, DEV)).toEqual({
      ...data,
      error: { message: aimed },
      warnings: [aimed],
    });
  });
});

describe('the commands that the source suggests', () => {
  class Parsed {
    constructor(readonly command: Command) {}
  }
  program.hook('preAction', (_program, command) => {
    throw new Parsed(command);
  });

  /** The command that the real parser would run. Its action is never reached. */
  async function parse(line: string): Promise<Command> {
    const words = line.split(' ').slice(1);
    const thrown = await program.parseAsync(words, { from: 'user' }).catch((error) => error);
    if (thrown instanceof Parsed) return thrown.command;
    throw new Error(`${line}: ${thrown.message}`);
  }

  /** Each text from "steplake" to the end of its string, with a word for each inserted value. */
  function mentions(): string[] {
    // The construct's alarms name their stack themselves, and nothing aims them.
    const folders = ['cli', 'compiler', 'connectors', 'lambdas', 'local', 'ops', 'pipeline'];
    const lines = folders.flatMap((folder) =>
      readdirSync(packageFile(folder), { recursive: true, encoding: 'utf8' })
        .filter((name) => /\.tsx?$/.test(name))
        .flatMap((name) => readFileSync(packageFile(`${folder}/${name}`), 'utf8').split('\n')),
    );
    return lines
      .filter((line) => !/^\s*(\/\/|\/?\*)/.test(line))
      .map((line) =>
        line
          .replace(/\$\{(\w*\.?\w*[fF]lags|targetFlags\(command\))\}/g, '')
          .replace(/\$\{params\}\$\{options\}/, ' --perform-effects')
          .replace(/\$\{perform\}/, ' --perform-effects')
          .replace(/\$\{[^{}]*\? ' (--[\w-]+)' : ''\}/g, ' $1')
          .replace(/\$\{(shellWord\([\w.]+\)|[^{}`]*)\}/g, 'X'),
      )
      .flatMap((line) =>
        [...line.matchAll(/(?=(steplake [a-z][^`'"]*))/g)].map(([, text]) => text),
      );
  }

  /** The words of a command, without those of the sentence that goes on after it. */
  function commandIn(text: string): string {
    const [, name, ...words] = text.split(/[.,;:)](?: |$)/)[0].split(' ');
    const isPart = (word: string, index: number) =>
      /^(-|\+?[A-Z])/.test(word) ||
      COMMANDS[name].includes(word) ||
      (words[index - 1]?.startsWith('--') &&
        words[index - 1] !== '--all' &&
        words[index - 1] !== '--json');
    const end = words.findIndex((word, index) => !isPart(word, index));
    return ['steplake', name, ...words.slice(0, end < 0 ? undefined : end)]
      .join(' ')
      .replace(/ --as \S+/, ' --as failed')
      .replace(/ --seed X/, ' --seed 1');
  }

  const nameOf = (text: string) => /^steplake ([a-z]+)/.exec(text)[1];
  const all = mentions();
  const suggested = all.filter((text) => Object.hasOwn(COMMANDS, nameOf(text)));
  // These only name a command, or show its form by an example.
  const NAMED_ONLY =
    /^steplake (maintain has|engine, which|preview, |skip: |drop deletes|query( --json prints|\.)|add(\.| orders))/;

  test('are told from prose by the names that the command line has', () => {
    const names = program.commands.map((one) => [
      one.name(),
      one.commands.map((sub) => sub.name()),
    ]);
    expect(COMMANDS).toEqual(Object.fromEntries(names));
    const unknown = all.filter((text) => !suggested.includes(text) && /^\w+ \S+ -/.test(text));
    expect(unknown).toEqual([]);
  });

  test.each([DEV, PROD])('are all accepted with%s', async (flags) => {
    const texts = suggested.filter((text) => !NAMED_ONLY.test(text));
    expect(texts.length).toBeGreaterThan(90);
    for (const text of texts) {
      const line = commandIn(
        aimCommands(text, `${flags} --param a=1`).replace(' -C shop', ' -C SHOP'),
      );
      const target = targetFlags(await parse(line));
      const hasOwnTarget = / --sta(ge|ck) /.test(text);
      const isLocal = flags === PROD && /^steplake (init|add|drill|run --defer)/.test(text);
      if (hasOwnTarget) expect(target, text).toMatch(/^ -C SHOP --sta(ge|ck) [A-Z]+$/);
      else expect(target, text).toBe(isLocal ? ' -C SHOP' : flags.replace('shop', 'SHOP'));
    }
  });
});
