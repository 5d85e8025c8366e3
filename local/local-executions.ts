import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Ledger, LedgerKey } from '../lambdas/ledger/ledger.ts';
import type { ExecutionStatus, Executions } from '../lambdas/run/services.ts';
import { scratchName } from '../lambdas/store/scratch-names.ts';
import { RunInProgressError } from '../pipeline/errors.ts';

/** What Step Functions would remember of an execution, which is enough to redrive it. */
export interface LocalExecution extends ExecutionStatus {
  readonly name: string;
  /** A redrive keeps the definition that the execution began with, as on AWS. */
  readonly definition: object;
  /** The last top-level state to be entered, and its input. */
  readonly stoppedIn: { readonly state: string; readonly input: unknown };
  readonly historyEvents: number;
  /**
   * The path of a socket that accepts connections while the process lives. Unlike a process id, it
   * is never reused.
   */
  readonly socket?: string;
}

export interface HeldExecution {
  save(change: Partial<LocalExecution>): Promise<void>;
  /** Records the result, and gives the execution up. */
  finish(change: Partial<LocalExecution>): Promise<void>;
  /** Gives the execution up without a write. It then counts as aborted, as after a kill. */
  release(): void;
}

export class LocalExecutions implements Executions {
  constructor(private readonly ledger: Ledger) {}

  async describe(name: string): Promise<(LocalExecution & { revision: number }) | undefined> {
    const record = await this.ledger.get<LocalExecution>(keyOf(name));
    if (!record) return undefined;
    const { value, revision } = record;
    const killed = value.status === 'RUNNING' && !(await answers(value.socket as string));
    return { ...value, revision, status: killed ? 'ABORTED' : value.status };
  }

  async stop(name: string): Promise<void> {
    const execution = await this.describe(name);
    if (execution?.status !== 'RUNNING') return;
    const connection = connect(execution.socket as string);
    // If the execution ends by itself meanwhile, the connection fails, and there is nothing left to
    // stop.
    await new Promise((resolve) =>
      connection.on('error', resolve).end('stop', () => resolve(undefined)),
    );
    connection.destroy();
  }

  /** Marks an execution as running in this process, provided that it is still at that revision. */
  async hold(
    execution: LocalExecution,
    revision: number,
    onStop: () => void,
  ): Promise<HeldExecution> {
    const name = scratchName();
    const socket = process.platform === 'win32' ? `\\\\.\\pipe\\${name}` : join(tmpdir(), name);
    // A connection that sends data asks for a stop. One that sends none only checks that this
    // process is alive.
    const server = createServer((caller) =>
      caller
        .once('data', onStop)
        .on('error', () => {})
        .unref(),
    ).listen(socket);
    await once(server, 'listening');

    let [current, written] = [{ ...execution, socket }, revision];
    const save = async (change: Partial<LocalExecution>): Promise<void> => {
      current = { ...current, ...change };
      if (!(await this.ledger.compareAndSet(keyOf(execution.name), written, current))) {
        throw new RunInProgressError(`Another process has taken over execution ${execution.name}.`);
      }
      written++;
    };
    const release = (): void => void server.close();
    const finish = (change: Partial<LocalExecution>): Promise<void> =>
      save(change).finally(release);
    await save({ status: 'RUNNING', error: undefined, stoppedAt: undefined }).catch(
      (error: unknown) => {
        release();
        throw error;
      },
    );
    return { save, finish, release };
  }
}

function keyOf(name: string): LedgerKey {
  return { partition: 'executions', id: name };
}

function answers(socket: string): Promise<boolean> {
  return new Promise((resolve) => {
    const connection = connect(socket, () => {
      connection.destroy();
      resolve(true);
    });
    // A suspended process may fail to accept, but only a dead one refuses the connection.
    connection.on('error', ({ code }: NodeJS.ErrnoException) =>
      resolve(code !== 'ECONNREFUSED' && code !== 'ENOENT'),
    );
  });
}
