import { appendFileSync, mkdirSync } from 'node:fs';
import { FolderStore } from '../lambdas/store/folder-store.ts';
import type { Log, TimedLogEntry } from '../pipeline/log.ts';

/** What CloudWatch is to a deployed pipeline: each run's log, as JSON lines in a file. */
export class RunLogs {
  private readonly files: FolderStore;

  constructor(private readonly folder: string) {
    this.files = new FolderStore(folder);
  }

  /** It writes at once, so that the log of a process that is killed is whole. */
  writerFor(runId: string): Log {
    mkdirSync(this.folder, { recursive: true });
    const path = this.files.locate(`${runId}.jsonl`);
    return (entry) =>
      appendFileSync(path, `${JSON.stringify({ time: new Date().toISOString(), ...entry })}\n`);
  }

  async read(runId: string): Promise<TimedLogEntry[]> {
    const text = (await this.files.get(`${runId}.jsonl`))?.toString() ?? '';
    // What follows the last line break is a line that is still being written.
    return text
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line) as TimedLogEntry);
  }
}
