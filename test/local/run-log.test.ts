import { appendFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { RunLogs } from '../../local/run-log.ts';
import { temporaryFolder } from '../support/project.ts';

test('a line that was cut short does not hide the rest of the log', async () => {
  const folder = temporaryFolder();
  const logs = new RunLogs(folder);
  logs.writerFor('run')({ level: 'info', message: 'before' });
  appendFileSync(join(folder, 'run.jsonl'), '{"time":"20\n');
  logs.writerFor('run')({ level: 'info', message: 'after' });
  expect((await logs.read('run')).map(({ message }) => message)).toEqual(['before', 'after']);
});

test('a log that cannot be written warns once, and stops nothing', () => {
  const folder = temporaryFolder();
  mkdirSync(join(folder, 'run.jsonl'));
  const printed = vi.spyOn(console, 'error').mockReturnValue();
  onTestFinished(() => printed.mockRestore());
  const log = new RunLogs(folder).writerFor('run');
  for (const message of ['one', 'two']) log({ level: 'info', message });
  expect(printed.mock.calls).toEqual([[expect.stringContaining('lines are missing from the log')]]);
});
