import { toError } from '../../pipeline/error-record.ts';
import { PipelineExecutionError } from '../../pipeline/errors.ts';
import type { StepWorker } from '../run/services.ts';
import type { StepResult } from '../step/step.ts';
import { Child, type ChildOptions } from './child.ts';

/** Keeps child processes warm between calls. It starts one more whenever all are busy. */
export class WorkerPool {
  private readonly children = new Set<Child>();
  private readonly idle: Child[] = [];
  private closed = false;

  constructor(private readonly options: ChildOptions) {}

  async acquire(): Promise<Child> {
    this.requireOpen();
    for (let child = this.idle.pop(); child; child = this.idle.pop()) {
      if (child.isUsable) return child;
      this.children.delete(child);
    }
    const child = new Child(this.options);
    this.children.add(child);
    const answer = await child.ready;
    if (typeof answer === 'object' && 'error' in answer) throw toError(answer.error);
    return child;
  }

  release(child: Child): void {
    this.idle.push(child);
  }

  async acquireStepWorker(): Promise<StepWorker> {
    const child = await this.acquire();
    return {
      release: () => this.release(child),
      run: async (request, { deadline, log }) => {
        const answer = await child.call<StepResult>('step', request, log, deadline);
        this.release(child);
        // A worker that was stopped with its run has not failed, and must not be recorded so.
        this.requireOpen();
        if (answer === 'timed out') return answer;
        return 'value' in answer
          ? answer.value
          : { outcome: 'failed', error: answer.error, permanent: false, unconfirmed: true };
      },
    };
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.children].map((child) => child.kill()));
  }

  private requireOpen(): void {
    if (this.closed) throw new PipelineExecutionError('The run was stopped.');
  }
}
