import type { Continuer, Executions } from '../lambdas/run/services.ts';
import { PipelineExecutionError } from '../pipeline/errors.ts';
import { type ExecutionResult, type InterpreterOptions, interpret } from './interpreter.ts';
import type { HeldExecution, LocalExecution, LocalExecutions } from './local-executions.ts';

interface Link {
  readonly execution: LocalExecution;
  readonly held: Promise<HeldExecution>;
}

export function newExecution(name: string, definition: object, input: object): LocalExecution {
  return {
    name,
    definition,
    stoppedIn: { state: 'StartRun', input },
    status: 'RUNNING',
    redriveCount: 0,
    historyEvents: 2,
  };
}

/** An execution, and those in which its pass continues. This process plays them one after another. */
export class ExecutionChain implements Executions, Continuer {
  private readonly links = new Map<string, Link>();
  private ended = false;

  constructor(
    private readonly executions: LocalExecutions,
    private readonly onStop: () => void,
  ) {}

  readonly describe: Executions['describe'] = (name) => this.executions.describe(name);

  readonly continueIn: Continuer['continueIn'] = async (name, input) => {
    // A handler may still be running after its run was stopped. An execution that it started now
    // would never run.
    if (this.ended && !this.links.has(name))
      throw new PipelineExecutionError('The run was stopped.');
    const [first] = this.links.values();
    await (this.links.get(name)?.held ??
      this.begin(newExecution(name, first?.execution.definition as object, input), 0));
    return name;
  };

  begin(execution: LocalExecution, revision: number): Promise<HeldExecution> {
    const held = this.executions.hold(execution, revision, this.onStop);
    this.links.set(execution.name, { execution, held });
    return held;
  }

  /**
   * Plays the executions, and gives the result of the last. `windDown` ends before that result is
   * recorded, so no work goes on once the run shows as ended.
   */
  async play(
    options: Omit<InterpreterOptions, 'onState'>,
    windDown: (result: ExecutionResult) => Promise<void>,
  ): Promise<ExecutionResult> {
    try {
      for (let index = 0; ; index++) {
        const link = [...this.links.values()][index] as Link;
        const held = await link.held;
        const result = await interpret(link.execution, { ...options, onState: held.save });
        this.ended = index === this.links.size - 1;
        if (this.ended) await windDown(result);
        await held.finish({ ...result, stoppedAt: new Date().toISOString() });
        if (this.ended) return result;
      }
    } catch (error) {
      // The ledger could not be written. An execution that stayed held would keep this process alive.
      this.ended = true;
      await Promise.allSettled(
        [...this.links.values()].map(async ({ held }) => (await held).release()),
      );
      throw error;
    }
  }
}
