// Each test pastes what the command line suggests into a shell, in another folder.
import { execFile } from 'node:child_process';
import { expect, test } from 'vitest';
import { packageFile } from '../../pipeline/package-file.ts';
import { Project, temporaryFolder } from '../support/project.ts';

function paste(command: string): Promise<{ code: number; stdout: string; stderr: string }> {
  const script = `steplake() { "$NODE" "$MAIN" "$@"; }; ${command}`;
  const env = { ...process.env, NODE: process.execPath, MAIN: packageFile('dist/cli/main.js') };
  return new Promise((resolve) =>
    execFile('sh', ['-c', script], { cwd: temporaryFolder(), env }, (error, stdout, stderr) =>
      resolve({ code: Number(error?.code ?? 0), stdout, stderr }),
    ),
  );
}

test('the skip that a missed threshold suggests acts on its own stage only', async () => {
  const project = new Project(`params: { least: 0 },
    bronze: { a: { files: '*.csv', columns: { id: 'bigint', message: 'string' }, rules: { big: 'id > $least' } } }`);
  project.land({
    'good.csv': 'id,message\n9,try steplake run now\n',
    'bad one.csv': 'id,message\n-1,try steplake run now\n-2,x\n',
  });
  const target = `-C ${project.folder} --stage dev2`;
  const skip = `steplake skip ${target} bronze:a 'bad one.csv'`;
  const accept = `steplake run ${target} --param least=5 --accept-below-threshold bronze:a`;

  const failed = await paste(`steplake ${target} run --param least=5`);
  const resumed = await paste(`steplake run ${target} --resume last`);
  const shown = await paste(`steplake show ${target} --json`);
  const logs = await paste(`steplake logs ${target}`);
  const letters = await paste(`steplake dlq ${target} --json`);
  const preview = await paste(`steplake preview ${target} a --param least=5`);
  const outputs = [failed.stdout, failed.stderr, resumed.stderr];
  for (const output of [
    ...outputs,
    ...[shown, logs, letters, preview].map(({ stdout }) => stdout),
  ]) {
    expect(output).toContain(skip);
    expect(output).toContain(accept);
  }
  expect(preview.stdout).not.toContain('try steplake run -C');

  expect((await paste(skip)).code).toBe(0);
  expect((await paste(/Resume it with: (.*)/.exec(failed.stdout)[1])).code).toBe(0);
  const rows = await paste(`steplake query ${target} --json 'select message from bronze.a'`);
  expect(JSON.parse(rows.stdout)).toEqual([{ message: 'try steplake run now' }]);
  expect((await project.run()).of('bronze:a').error.name).toBe('QualityThresholdError');
});

test.each(['', '--exclude b', '--mode full-refresh'])(
  'the command that a stale table suggests after "run %s" succeeds, and mends the dead letter',
  async (options) => {
    const project = new Project(`bronze: {
      a: { files: '*.csv', columns: { at: 'timestamp' }, rules: 'unchecked', freshness: { column: 'at', errorAfterMinutes: 60 } },
      b: { files: '*.csv', columns: { at: 'timestamp' }, rules: 'unchecked' } }`);
    project.land({ '1.csv': 'at\n2020-01-01T00:00:00Z\n' });
    const target = `-C ${project.folder} --stage dev2`;
    const failed = await paste(`steplake run ${target} ${options}`);
    expect(failed.stdout).toContain('StaleDataError');
    const [, next] = /start a new run: (.*)/.exec(failed.stdout);
    const { stdout: letters } = await paste(`steplake dlq ${target}`);
    expect(letters).toContain(next);
    expect(letters).not.toContain('dlq resume');

    project.land({ '2.csv': `at\n${new Date().toISOString()}\n` });
    const mended = await paste(next);
    expect(mended.code).toBe(0);
    expect(mended.stdout.includes('bronze:b')).toBe(options !== '--exclude b');
    expect((await paste(`steplake dlq ${target}`)).stdout).toBe('No dead letters.\n');
    expect((await paste(`steplake health ${target} --exit-code`)).code).toBe(0);
  },
);
