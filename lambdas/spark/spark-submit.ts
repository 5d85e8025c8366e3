import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PermanentError } from '../../pipeline/errors.ts';
import {
  JOB_FILES,
  type JobAddress,
  type JobRequest,
  type SparkLauncher,
} from '../protocol/spark-launcher.ts';

const LOG_LINES_SHOWN = 15;

/** Starts each job in a session of its own, so that it outlives this process. */
export class SparkSubmit implements SparkLauncher {
  readonly startsOnce = false;
  private readonly started = new Map<string, 'running' | { ended: string }>();

  constructor(
    readonly driver: string,
    private readonly logFolder: string,
    /** @default Spark's own */
    private readonly master?: string,
  ) {}

  async start({ id, name, folder, conf }: JobRequest): Promise<string> {
    mkdirSync(this.logFolder, { recursive: true });
    const log = join(this.logFolder, `${id}.log`);
    const output = openSync(log, 'a');
    const settings = Object.entries(conf).flatMap(([key, value]) => ['--conf', `${key}=${value}`]);
    const program = process.env.SPARK_HOME
      ? join(process.env.SPARK_HOME, 'bin', 'spark-submit')
      : 'spark-submit';
    const master = this.master ? ['--master', this.master] : [];
    const child = spawn(
      program,
      [...master, '--name', name, ...settings, `${folder}/${JOB_FILES.driver}`, folder],
      { detached: true, stdio: ['ignore', output, output] },
    );
    closeSync(output);
    await once(child, 'spawn').catch((cause: unknown) => {
      throw new PermanentError(`${program} could not be started.`, {
        cause,
        suggestion: 'Install Spark on this machine, and put it on PATH or set SPARK_HOME.',
      });
    });

    this.started.set(id, 'running');
    child.unref();
    child.on('exit', (code, signal) => {
      // In cluster mode it ends well once the job has been handed over.
      if (code === 0) return void this.started.delete(id);
      const tail = readFileSync(log, 'utf8')
        .trimEnd()
        .split('\n')
        .slice(-LOG_LINES_SHOWN)
        .join('\n');
      this.started.set(id, {
        ended: `spark-submit ended with ${signal ?? `exit code ${code}`}. The end of ${log}:\n${tail}`,
      });
    });
    return log;
  }

  async describe({ id }: JobAddress): ReturnType<SparkLauncher['describe']> {
    return this.started.get(id);
  }

  /** The job sees its lease end, and stops by itself. A process id could be another's by now. */
  async cancel(): Promise<void> {}
}
