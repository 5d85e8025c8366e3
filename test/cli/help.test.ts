import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { describe, expect, test } from 'vitest';
import { addCommands } from '../../cli/command-list.ts';
import { EXAMPLES, pathOf } from '../../cli/help.ts';
import { program as sharedProgram } from '../../cli/program.ts';
import { packageFile } from '../../pipeline/package-file.ts';

// Test files share their modules, so this one adds its hooks to a program of its own.
const program = new Command('steplake').enablePositionalOptions().exitOverride();
addCommands(program);

const withSubcommands = (command: Command) => [command, ...command.commands];
const commands = program.commands.flatMap(withSubcommands);
const named = commands.map((command) => [pathOf(command), command] as const);

function helpOf(command: Command) {
  let text = '';
  command.configureOutput({ writeOut: (part) => (text += part) }).outputHelp();
  return text;
}

const flagsOf = (command: Command) =>
  command.options
    .filter(({ hidden }) => !hidden)
    .flatMap(({ short, long }) => (short ? [short, long] : [long]));

describe('help', () => {
  // This stops each call before its action.
  program.hook('preAction', (_program, command) => {
    throw command;
  });

  test('puts every command under a task', () => {
    expect(helpOf(program)).toMatch(/\nRun the pipeline:\n {2}run .*\n {2}stop /);
    expect(helpOf(program)).not.toContain('\nCommands:');
  });

  test('has an example for every command, and for no other', () => {
    expect(Object.keys(EXAMPLES).sort()).toEqual(commands.map(pathOf).sort());
  });

  test.each(named)('of %s shows an example that parses as that command', async (path, command) => {
    const [, example] = /\nExample:\n {2}steplake (.*)\n$/.exec(helpOf(command));
    const words = example.match(/"[^"]*"|\S+/g).map((word) => word.replaceAll('"', ''));
    const reached = await program.parseAsync(words, { from: 'user' }).catch((thrown) => thrown);
    if (reached instanceof Error) throw reached;
    expect(pathOf(reached)).toBe(command.commands.length > 0 ? `${path} list` : path);
  });

  test.each(named)('of %s shows its flags, and those of its subcommands', (_path, command) => {
    const shown = helpOf(command)
      .split('\nExample:')[0]
      .match(/(?<=^ {2}|^ {2}-\w, )-[\w-]+/gm);
    expect(shown).toEqual(expect.arrayContaining(withSubcommands(command).flatMap(flagsOf)));
  });

  test('offers --stack for all but init, add and drill', () => {
    const without = commands.filter((command) => !helpOf(command).includes('--stack'));
    expect(without.map(pathOf)).toEqual(['init', 'add', 'drill']);
  });
});

describe('the reference page', () => {
  const page = readFileSync(packageFile('docs/reference/commands.md'), 'utf8');
  const sectionOf = (title: string) =>
    page.split(/^#+ /m).find((section) => section.startsWith(`${title}\n`));
  const flagsIn = (text: string) =>
    text.match(/`[^`\n]+`/g).flatMap((code) => code.match(/(?<=[` ])--?[a-zA-Z][\w-]*/g) ?? []);
  const common = flagsIn(sectionOf('Common flags')).filter((flag) => flag !== '--version');

  test('has the groups and commands of the help, in its order', () => {
    const inHelp = program.commands.map((command) => `${command.helpGroup()} ${command.name()}`);
    const onPage = page
      .split(/^## /m)
      .slice(2)
      .flatMap((group) =>
        [...group.matchAll(/^### (.*)/gm)].map(([, name]) => `${group.split('\n')[0]}: ${name}`),
      );
    expect(onPage).toEqual(inHelp);
  });

  test("has the program's own flags", () => {
    expect(flagsIn(sectionOf('Common flags'))).toEqual(
      expect.arrayContaining(flagsOf(sharedProgram)),
    );
  });

  test.each(program.commands.map((command) => [command.name(), command] as const))(
    'has the example, the subcommands and every flag of %s',
    (name, command) => {
      const section = sectionOf(name);
      expect(section).toContain(`npx steplake ${EXAMPLES[name]}\n`);
      for (const subcommand of command.commands)
        expect(section).toContain(`\`${pathOf(subcommand)}`);
      const flags = withSubcommands(command).flatMap(flagsOf);
      const documented = [...common, ...flagsIn(section)];
      expect(flags.filter((flag) => !documented.includes(flag))).toEqual([]);
      const inTable = (section.match(/^\| `-[^|]*/gm) ?? []).flatMap(flagsIn);
      expect(inTable.filter((flag) => !flags.includes(flag))).toEqual([]);
    },
  );
});
