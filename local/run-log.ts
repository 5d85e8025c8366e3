import { appendFileSync, mkdirSync } from 'node:fs';
import { FolderStore } from '../lambdas/store/folder-store.ts';
import { messageOf } from '../pipeline/error-record.ts';
import { type Log, logToConsole, type TimedLogEntry } from '../pipeline/log.ts';

/** What CloudWatch is to a deployed pipeline: each run's log, as JSON lines in a file. */
export class RunLogs {
  private readonly files: FolderStore;
  private hasWarned = false;

  constructor(private readonly folder: string) {
    this.files = new FolderStore(folder);
  }

  /** It writes at once, so that the log of a process that is killed is whole. */
  writerFor(runId: string): Log {
    const path = this.files.locate(`${runId}.jsonl`);
    return (entry) => {
      try {
        mkdirSync(this.folder, { recursive: true });
        appendFileSync(path, `${JSON.stringify({ time: new Date().toISOString(), ...entry })}\n`);
      } catch (error) {
        // To throw here would hide the failure that the line may be reporting, such as a full disk.
        if (this.hasWarned) return;
        this.hasWarned = true;
        logToConsole({
          level: 'warn',
          message: `lines are missing from the log ${path}: ${messageOf(error)}`,
        });
      }
    };
  }

  async read(runId: string): Promise<TimedLogEntry[]> {
    const text = (await this.files.get(`${runId}.jsonl`))?.toString() ?? '';
    return text.split('\n').flatMap(parseLine);
  }
}

/** A line is incomplete while it is being written, and for good if the disk was full. */
function parseLine(line: string): TimedLogEntry[] {
  try {
    return [JSON.parse(line) as TimedLogEntry];
  } catch {
    return [];
  }
}
