// What the command line prints when something fails.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { LOAD_CHECK } from '../../pipeline/aws-settings.ts';
import { formatUserTrace } from '../../pipeline/error-record.ts';
import { packageFile } from '../../pipeline/package-file.ts';
import { Project, range } from '../support/project.ts';
import { synthesize } from '../support/synthesize.ts';

const MAIN = packageFile('dist/cli/main.js');
const framesIn = (text: string) => text.match(/^\s+at .*/gm)?.map((line) => line.trim()) ?? [];

function execute(cwd: string, [program, ...args]: string[], env = process.env) {
  return new Promise<{ code: number; stdout: string; stderr: string }>((resolve) =>
    execFile(program, args, { cwd, env }, (error, stdout, stderr) =>
      resolve({ code: Number(error?.code ?? 0), stdout, stderr }),
    ),
  );
}

// Types and imports move the compiled code's columns, and its first line has a wrapper.
const API = `export function call(page: number, size: number): never { throw new Error('Down.', { cause: refusal() }); }
interface Unused {
  readonly id: number;
}
function refusal(): Error {
        const error: Error = new RangeError('Refused.');
  return error;
}`;
const PIPELINE = `import { definePipeline } from 'steplake';
import { call } from './lib/api.ts';
export default definePipeline({ name: 'p', bronze: { a: { columns: { id: 'bigint' }, rules: 'unchecked',
  async *extract(): AsyncGenerator<never> { const page: number = 1; call(page, 2); } } } });`;
const PLACES = ['lib/api.ts:1:65', 'pipeline.ts:4:69', 'lib/api.ts:6:30', 'lib/api.ts:1:93'];
const placesIn = (text: string) => framesIn(text).map((frame) => /[^ (]+:\d+:\d+/.exec(frame)?.[0]);

function failing() {
  const project = new Project('');
  project.write('lib/api.ts', API);
  project.write('pipeline.ts', PIPELINE);
  return project;
}

test("a failed attempt shows its cause and the user's frames; the log and --verbose show all", async () => {
  const project = failing();
  const { stdout, stderr } = await project.cli('run');
  for (const output of [stdout, stderr]) {
    expect(output).toContain('Error: Down.');
    expect(output).toContain('Caused by RangeError: Refused.');
    expect(placesIn(output)).toEqual(PLACES);
  }
  const logs = await project.cli('logs');
  const verbose = await project.cli('run', '--verbose');
  for (const output of [logs.stdout, verbose.stderr]) {
    expect(output).toContain('child.bundle.js');
    expect(output).toContain(project.path(PLACES[0]));
  }
});

test("runPipeline's default log has only the user's frames", async () => {
  const script = `const { runPipeline } = await import(${JSON.stringify(packageFile('dist/local/index.js'))});
    await runPipeline('pipeline.ts');`;
  const project = failing();
  project.write('main.mjs', script);
  const { stderr } = await execute(project.folder, [process.execPath, 'main.mjs']);
  expect(placesIn(stderr)).toEqual(PLACES);
});

test('an error while the pipeline file loads points at its source', async () => {
  const project = failing();
  project.write(
    'pipeline.ts',
    "import { call } from './lib/api.ts';\nconst n: number = call(1, 2);",
  );
  const { code, stderr } = await project.cli('check');
  expect(code).toBe(2);
  expect(stderr).toContain('Caused by RangeError: Refused.');
  expect(placesIn(stderr)).toEqual([PLACES[0], 'pipeline.ts:2:19', ...PLACES.slice(2)]);
});

test("a deployed bundle's frames point at the files that it was built from", async () => {
  const { asset } = synthesize({
    'app/lib/api.ts': API,
    // The worker is not given a stack to serve, so the pipeline file hands out its extractor.
    'app/pipeline.ts': `${PIPELINE.replace('export default', 'const pipeline =')}
      export default pipeline;
      if (process.env.CALL) await pipeline.bronze.a.extract().next().catch((error) =>
        console.log(JSON.stringify({ message: 'a', stack: error.stack, cause: { message: 'b', stack: error.cause.stack } })));`,
  });
  const command = [process.execPath, join(asset, 'child.mjs'), LOAD_CHECK.withPipeline];
  const { stdout } = await execute(asset, command, { CALL: '1' });
  expect(stdout).toContain('child.mjs');
  const places = placesIn(formatUserTrace(JSON.parse(stdout)));
  expect(places.filter((place) => !place.startsWith('pipeline.ts:6'))).toEqual(PLACES);
});

test('a long message is printed once where both streams meet, and in each where they do not', async () => {
  const project = new Project(
    "bronze: { a: { files: '*.csv', columns: { id: 'bigint' }, rules: { big: 'id > 1200' } } }",
  ).land({ 'a.csv': `id\n${range(3690).join('\n')}` });
  const together = (flags: string) =>
    execute(project.folder, ['sh', '-c', `"$0" "$1" run ${flags} 2>&1`, process.execPath, MAIN]);
  const { stdout, stderr } = await project.cli('run');
  const [merged, quiet] = [await together(''), await together('--quiet')];
  for (const output of [stdout, stderr, merged.stdout, quiet.stdout]) {
    expect(output.match(/To go on, fix the file/g)).toHaveLength(1);
    expect(output).toContain('(2,490 of 3,690)');
    expect(output).toContain('a.csv: 1,200 of 3,690 rows failed');
    expect(framesIn(output)).toEqual([]);
  }
  expect(merged.stdout).toContain('The full message is above.');

  const accepted = await project.cli('run', '--accept-below-threshold', 'a');
  expect(accepted.stderr).toContain('3,690 rows read, 2,490 written, 1,200 quarantined');
  expect(accepted.stdout).toContain('succeeded (warning)');
  expect(accepted.stdout).toContain('was accepted below the threshold');
});

test('a summary says why an effect or a check succeeded beside its failures', async () => {
  const project = new Project(`
    bronze: { a: { files: '*.csv', columns: { id: 'bigint' }, rules: 'unchecked' } },
    checks: { none: { sql: 'from bronze.a', severity: 'warn' } },
    effects: { send: { sql: 'select id from bronze.a', key: 'id',
      async perform() { throw new steplake.PermanentError('No.'); } } }`).land({
    'a.csv': `id\n${range(7).join('\n')}`,
  });
  const first = await project.cli('run', '--perform-effects');
  expect(first.stdout).toMatch(/effect:send +failed/);
  expect(first.stdout).not.toContain('effect:send: It counts');
  expect(first.stdout).toContain(
    "check:none: It counts as succeeded because its severity is 'warn'.",
  );

  const resumed = await project.cli('run', '--resume', 'last', '--perform-effects');
  expect(resumed.stderr).toContain('7 failed (those failed earlier, and are not tried again)');
  const later = await project.cli('run', '--perform-effects');
  for (const { stdout } of [resumed, later]) {
    expect(stdout).toMatch(/effect:send +succeeded \(warning\)/);
    expect(stdout).toMatch(/7 keys failed.*\neffect:send: It counts as succeeded because no key/);
  }
});

test('an unexpected error has frames only with --verbose', async () => {
  const endpoint = await answering('InternalMystery');
  const run = (...flags: string[]) => withAws({ endpoint }, 'runs', '--stack', 'Prod', ...flags);
  const [plain, verbose] = [await run(), await run('--verbose')];
  expect(plain.stderr).toBe('InternalMystery: No.\nAdd --verbose for the stack trace.\n');
  expect(framesIn(verbose.stderr)).not.toEqual([]);
});

/** An endpoint that refuses every request with this error. Without one, its port is closed. */
async function answering(type?: string) {
  const server = createServer((_request, response) =>
    response.writeHead(400).end(JSON.stringify({ __type: type, message: 'No.' })),
  ).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  if (type) onTestFinished(() => void server.close());
  else await once(server.close(), 'close');
  return endpoint;
}

function withAws({ endpoint, without = [] }, ...args: string[]) {
  const { folder } = new Project(`
    bronze: { a: { files: '*.csv', columns: { id: 'bigint' }, rules: 'unchecked' } },
    silver: { b: { sql: 'from bronze.a', rules: 'unchecked' } }`);
  const env = {
    HOME: folder,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
  };
  for (const name of without) delete env[name];
  return execute(folder, [process.execPath, MAIN, ...args], env);
}

test.each([
  [/^AWS cannot be reached: connect ECONNREFUSED.* Check the network/, 1, undefined, []],
  [/credentials.* Set AWS_PROFILE/, 2, undefined, ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY']],
  [/^Region is missing. Set AWS_PROFILE and AWS_REGION/, 2, undefined, ['AWS_REGION']],
  [/^The AWS credentials have expired. Renew/, 1, 'ExpiredTokenException', []],
  [/^AWS rejected the credentials: No. Check/, 1, 'UnrecognizedClientException', []],
])('a stack that cannot be called gives one line: %s', async (line, code, type, without) => {
  const aws = { endpoint: await answering(type), without };
  // A run that cannot reach the stack it defers to is refused.
  for (const args of [
    ['runs', '--stack', 'Prod'],
    ['run', '--select', 'b', '--defer-stack', 'Prod'],
  ]) {
    const ended = await withAws(aws, ...args);
    expect(ended.stderr.trimEnd().split('\n')).toEqual([expect.stringMatching(line)]);
    expect(ended).toMatchObject({ code: args[0] === 'runs' ? code : 2, stdout: '' });
  }
});
