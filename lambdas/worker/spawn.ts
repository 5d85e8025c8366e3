import { type ChildProcess, fork } from 'node:child_process';
import type { Socket } from 'node:net';

let spare: { entry: string; child: ChildProcess } | undefined;

/** A process of an entry that calls `serve`. It says nothing until it is told to start. */
export function spawnWorker(entry: string): ChildProcess {
  const waiting = spare?.entry === entry && spare.child.connected ? spare.child : undefined;
  spare = undefined;
  return waiting ? keepingAlive(waiting, 'ref') : forkWorker(entry);
}

/** Starts the next worker early. If none is asked for, it ends with this process and holds nothing up. */
export function startSpare(entry: string): void {
  spare = { entry, child: keepingAlive(forkWorker(entry), 'unref').on('error', () => {}) };
}

function forkWorker(entry: string): ChildProcess {
  return fork(entry, {
    execArgv: [],
    serialization: 'advanced',
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
}

function keepingAlive(child: ChildProcess, how: 'ref' | 'unref'): ChildProcess {
  for (const handle of [child, child.channel, child.stdout as Socket, child.stderr as Socket])
    handle?.[how]();
  return child;
}
