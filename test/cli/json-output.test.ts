// With --json, standard output is one JSON value, however a command ends.
import { existsSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { COMMANDS } from '../../pipeline/suggested-commands.ts';
import { Project } from '../support/project.ts';

const FAILURE = { error: { name: expect.any(String), message: expect.stringMatching(/\w/) } };
const FILES = "bronze: { a: { files: '*.csv', columns: { id: 'bigint' }, rules: 'unchecked' } }";
const CALLS = Object.entries(COMMANDS).flatMap(([name, subcommands]) => [
  name,
  ...subcommands.map((one) => `${name} ${one}`),
]);

/** What takes each command past the parser, to its own work. */
const ARGUMENTS = {
  add: 'b missing.csv',
  'backfill show': 'x',
  'backfill approve': 'x',
  'backfill reject': 'x',
  'circuits reset': 'x',
  drop: 'bronze:x',
  'effects retry': 'x',
  'effects reopen': 'x',
  'effects resolve': 'x',
  engine: '--labels big',
  lineage: 'a.id',
  preview: 'a',
  'quarantine replay': 'a',
  query: 'nonsense',
  redrive: 'last',
  restore: '--before last',
  skip: 'a a.csv',
  'sources validate': 'x',
  stop: 'last',
  ui: '--run nope',
};

test.each(CALLS)(
  '%s prints one value for a wrong flag, and for a broken pipeline',
  async (call) => {
    const project = new Project('bronze: (');
    const words = call.split(' ');
    const [wrong, broken] = await Promise.all([
      project.cli(...words, '--no-such-flag', '--json'),
      project.cli(...words, ...(ARGUMENTS[call]?.split(' ') ?? []), '--json'),
    ]);
    expect([wrong.code, wrong.json()]).toEqual([2, FAILURE]);
    expect(wrong.stderr).toContain(wrong.json().error.message);
    if (broken.code === 0) expect(broken.json()).toBeInstanceOf(Object);
    else {
      expect(broken.json()).toEqual(FAILURE);
      expect(broken.stderr).not.toBe('');
    }
  },
);

test.each(['nope --json', '--json', 'show nope --json', 'query --json', 'run --json --mode x'])(
  'steplake %s prints its error as a value',
  async (call) => {
    const { code, json, stderr } = await new Project(FILES).cli(...call.split(' '));
    expect([code, json()]).toEqual([2, FAILURE]);
    expect(stderr).toContain(json().error.message);
  },
);

test('help and the version are values too, and an argument that reads --json is not the flag', async () => {
  const project = new Project(FILES);
  expect((await project.cli('run', '--help', '--json')).json().help).toContain('--resume');
  expect((await project.cli('--version', '--json')).json().version).toMatch(/^\d+\.\d+/);
  expect((await project.cli('show', '--', '--json')).stdout).toBe('');
  expect((await project.cli('run', '--resume', '--json')).stdout).toBe('');
});

test('a report that was printed stands alone, and a refused confirmation is a value', async () => {
  const project = new Project(FILES).land({ 'a.csv': 'id\n1' });
  await project.cli('run');
  project.define(FILES.replace('bigint', 'date'));
  const checked = await project.cli('check', '--json');
  expect([checked.code, checked.json().valid]).toEqual([2, false]);

  project.define(FILES.replace('a:', 'b:'));
  const dropped = await project.cli('drop', 'bronze:a', '--json');
  expect(dropped.json().error.message).toContain('add --yes');
});

test("what the user's code prints stays off standard output", async () => {
  const project = new Project(`...(console.log('loading'), process.stdout.write('raw\\n'), {}),
    bronze: { a: { columns: { id: 'bigint' }, rules: 'unchecked',
      async *extract() { console.log('pulling'); process.stdout.write('raw\\n'); yield [{ id: 1 }]; } } }`);
  expect((await project.cli('check', '--json')).json().valid).toBe(true);
  expect((await project.cli('preview', 'a', '--json')).json()).toMatchObject([{ id: 1 }]);
  expect((await project.cli('run', '--json')).json().status).toBe('succeeded');
});

test.each(['run', 'check'])('Ctrl-C while %s loads the pipeline prints a value', async (name) => {
  const project =
    new Project(`...(fs.writeFileSync(here + 'loading', ''), await new Promise((done) =>
    setInterval(() => fs.existsSync(here + 'go') && done({}), 20))), ${FILES}`);
  const { child, ended } = project.start(name, '--json');
  await vi.waitUntil(() => existsSync(project.path('loading')), 60_000);
  child.kill('SIGINT');
  // A run waits for its worker before it stops. Any other command ends at once.
  if (name === 'run') project.write('go', '');
  const { code, json } = await ended;
  expect(json()).toEqual({ error: { name: 'Interrupted', message: expect.any(String) } });
  expect(code ?? child.signalCode).toBe(name === 'run' ? 130 : 'SIGINT');
});
