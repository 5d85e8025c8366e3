// Runs a definition on aws-local-stepfunctions, and adds what that lacks: redrive and the quotas.
import { setMaxListeners } from 'node:events';
import type { StateMachineDefinition } from 'aws-local-stepfunctions';
import type { TaskHandler } from '../lambdas/handlers/task-handler.ts';
import { type ErrorRecord, toErrorRecord } from '../pipeline/error-record.ts';
import type { HandlerName } from '../pipeline/payloads.ts';
import type { LocalExecution } from './local-executions.ts';

export type Handlers = Readonly<Record<HandlerName, TaskHandler<never, unknown>>>;

export type ExecutionResult = Pick<LocalExecution, 'status' | 'error' | 'historyEvents'>;

export interface InterpreterOptions {
  readonly handlers: Handlers;
  readonly signal?: AbortSignal;
  readonly skipWaits?: boolean;
  readonly onState: (
    progress: Pick<LocalExecution, 'stoppedIn' | 'historyEvents'>,
  ) => Promise<void>;
}

export const MAX_HISTORY_EVENTS = 25_000;
const MAX_PAYLOAD_BYTES = 256 * 1024;

// What AWS writes to the history, going by recorded executions.
const EVENTS_PER_STATE: Readonly<Record<string, number>> = { Task: 5, Map: 4 };
const EVENTS_PER_OTHER_STATE = 2;
const EVENTS_PER_RETRY = 3;
const EVENTS_PER_ITERATION = 2;

// The interpreter is written for Node 22.
Promise.withResolvers ??= <Value>(): PromiseWithResolvers<Value> => {
  const settle = {} as PromiseWithResolvers<Value>;
  settle.promise = new Promise((resolve, reject) => Object.assign(settle, { resolve, reject }));
  return settle;
};

export function loadInterpreter(): Promise<typeof import('aws-local-stepfunctions')> {
  return import('aws-local-stepfunctions');
}

/** Starts in the state where the execution stopped, which for a new one is the first. */
export async function interpret(
  execution: LocalExecution,
  options: InterpreterOptions,
): Promise<ExecutionResult> {
  const { StateMachine } = await loadInterpreter();
  const { name, redriveCount, stoppedIn } = execution;
  const definition = {
    ...execution.definition,
    StartAt: stoppedIn.state,
  } as StateMachineDefinition;
  const halt = new AbortController();
  const signal = AbortSignal.any([halt.signal, ...(options.signal ? [options.signal] : [])]);
  setMaxListeners(0, signal);

  const machine = new StateMachine(definition, { validationOptions: { noValidate: true } });
  const tasks = tasksOf(definition, options.handlers, signal);
  const noWaits = Object.fromEntries(
    [...Object.keys(tasks), 'Back off'].map((state) => [state, 0]),
  );
  const { result, eventLogs, abort } = machine.run(stoppedIn.input as never, {
    context: { Execution: { Id: name, Name: name, RedriveCount: redriveCount } },
    overrides: {
      taskResourceLocalHandlers: tasks,
      ...(options.skipWaits && { retryIntervalOverrides: noWaits, waitTimeOverrides: noWaits }),
    },
  });
  signal.addEventListener('abort', abort);
  if (signal.aborted) abort();
  const failure = result.then(
    () => undefined,
    (error: Error) => toErrorRecord(error.cause ?? error),
  );

  let { historyEvents } = execution;
  let overflow: ErrorRecord | undefined;
  for await (const event of eventLogs) {
    if (event.type === 'StateRetried') historyEvents += EVENTS_PER_RETRY;
    if (event.type === 'MapIterationStarted') historyEvents += EVENTS_PER_ITERATION;
    if (event.type === 'StateEntered') {
      const { name: state, type, input } = event.state;
      historyEvents += EVENTS_PER_STATE[type] ?? EVENTS_PER_OTHER_STATE;
      if (event.index === undefined && !signal.aborted)
        await options
          .onState({ stoppedIn: { state, input }, historyEvents })
          .catch((error: unknown) => {
            halt.abort();
            throw error;
          });
    }
    if (historyEvents >= MAX_HISTORY_EVENTS && !overflow) {
      const message = `The execution reached Step Functions' limit of ${MAX_HISTORY_EVENTS} history events. Resume the run.`;
      overflow = { name: 'States.Runtime', message, stack: '' };
      halt.abort();
    }
  }

  const error = overflow ?? (await failure);
  const aborted = options.signal?.aborted && error !== undefined;
  // Iterations that were queued behind a failed one must not start now.
  halt.abort();
  if (aborted) return { status: 'ABORTED', historyEvents };
  return { status: error ? 'FAILED' : 'SUCCEEDED', error, historyEvents };
}

type Task = (input: unknown) => Promise<never>;

/** A handler for every Task, by state name. Without one, the interpreter would call AWS. */
function tasksOf(
  definition: Pick<StateMachineDefinition, 'States'>,
  handlers: Handlers,
  signal: AbortSignal,
): Record<string, Task> {
  const tasks: Record<string, Task> = {};
  for (const [name, state] of Object.entries(definition.States)) {
    if (state.Type === 'Map' && state.ItemProcessor)
      Object.assign(tasks, tasksOf(state.ItemProcessor, handlers, signal));
    if (state.Type !== 'Task') continue;
    const handler = handlers[state.Resource.split(':').at(-1) as HandlerName];
    tasks[name] = async (input) => {
      requireRunning(signal);
      const output = await handler(asPayload(input), {
        getRemainingTimeInMillis: () => Infinity,
      }).finally(() => requireRunning(signal));
      return asPayload(output);
    };
  }
  return tasks;
}

function requireRunning(signal: AbortSignal): void {
  // Without these flags the interpreter would go on to retry, and then to Settle.
  if (signal.aborted)
    throw Object.assign(new Error('The execution was stopped.'), {
      isRetryable: false,
      isCatchable: false,
    });
}

function asPayload(value: unknown): never {
  const json = JSON.stringify(value);
  if (Buffer.byteLength(json) <= MAX_PAYLOAD_BYTES) return JSON.parse(json) as never;
  const error = new Error(
    `A state's payload has ${Buffer.byteLength(json)} bytes, and the limit is 256 KiB.`,
  );
  throw Object.assign(error, {
    name: 'States.DataLimitExceeded',
    isRetryable: false,
    isCatchable: false,
  });
}
