// Where a node stands after all runs, and not only after the latest.

import {
  doesTheWorkOf,
  isStillOwed,
  type MendingSources,
} from '../../lambdas/run/notify/mended.ts';
import { REMEMBERED_MS } from '../../lambdas/run/notify/open-failures.ts';
import type { NodeKey } from '../../pipeline/names.ts';
import { type EntitySummary, isComplete } from '../../pipeline/summary.ts';
import type { ReadPass, ReadRun } from './run-reader.ts';

/** What one pass did to one node. */
export interface Turn {
  readonly pass: ReadPass;
  readonly work: EntitySummary;
  /** Whether it found work, such as an effect's keys, that no later run has begun. */
  readonly isOwed: boolean;
}

export interface Standing {
  /** Its place in the pass that is running, while that has not settled it. */
  readonly underWay?: Turn;
  /** The latest turn that succeeded or failed. */
  readonly outcome?: Turn;
  /** A failure, or else a skip, whose work no later turn has done. */
  readonly undone?: Turn;
  /** Set when the latest run to reach an effect or an export was not to perform it. */
  readonly listed?: Turn;
  /** The latest turn that changed its rows. */
  readonly change?: Turn;
}

export interface Named {
  readonly key: NodeKey;
  readonly renamedFrom?: NodeKey;
}

/** Every turn that could change a table, by node. A run in validate mode changes none. */
export class Turns {
  private readonly byNode = new Map<NodeKey, Turn[]>();

  constructor(runs: readonly ReadRun[], owed: ReadonlySet<string> = new Set()) {
    for (const pass of runs.flatMap(({ run, passes }) => (run.mode === 'validate' ? [] : passes))) {
      for (const work of pass.summary.entities) {
        const turns = this.byNode.get(work.entity) ?? [];
        turns.push({ pass, work, isOwed: owed.has(workId(pass.run.runId, work.entity)) });
        this.byNode.set(work.entity, turns);
      }
    }
  }

  /** The latest first. A resume of an old run is later than the runs in between. */
  of({ key, renamedFrom }: Named): Turn[] {
    return [key, renamedFrom]
      .flatMap((name) => (name && this.byNode.get(name)) ?? [])
      .sort((a, b) => b.pass.summary.startedAt.localeCompare(a.pass.summary.startedAt));
  }
}

/** What failed or stopped runs are still owed, by the test that keeps their dead letters. */
export async function owedWork(
  sources: MendingSources,
  runs: readonly ReadRun[],
): Promise<Set<string>> {
  const owed = new Set<string>();
  for (const { run, passes } of runs) {
    const begun = passes
      .flatMap(({ summary }) => summary.entities)
      .filter((work) => !isComplete(work) && work.attempts > 0);
    for (const key of new Set(begun.map(({ entity }) => entity)))
      if (await isStillOwed(sources, run.runId, key)) owed.add(workId(run.runId, key));
  }
  return owed;
}

function workId(runId: string, key: NodeKey): string {
  return `${runId} ${key}`;
}

export function finishOf({ work, pass }: Turn): string {
  return work.finishedAt ?? pass.summary.finishedAt ?? pass.summary.startedAt;
}

/** `turns` has the latest first. */
export function standingFrom(turns: readonly Turn[]): Standing {
  const [latest] = turns;
  const settled = turns.filter((turn) => !isUnderWay(turn));
  const undone = settled.filter(
    (turn, index) => !isComplete(turn.work) && isStillUndone(turn, settled.slice(0, index)),
  );
  return {
    underWay: latest && isUnderWay(latest) ? latest : undefined,
    outcome: settled.find(({ work }) => work.status !== 'skipped'),
    undone: undone.find(({ work }) => work.status === 'failed') ?? undone[0],
    listed: settled[0]?.work.reason === 'listed' ? settled[0] : undefined,
    change: settled.find(
      ({ work }) => work.attempts > 0 && work.rowsWritten + work.rowsDeleted > 0,
    ),
  };
}

function isUnderWay({ work }: Turn): boolean {
  return work.status === 'pending' || work.status === 'running';
}

function isStillUndone(turn: Turn, later: readonly Turn[]): boolean {
  const { run } = turn.pass;
  // A resume that skips what its run had finished does nothing about another run's failure.
  const done = later.filter(({ work, pass }) =>
    pass.run.runId === run.runId
      ? isComplete(work) && !LEAVES_IT.includes(work.reason)
      : work.status === 'succeeded',
  );
  const mends = ({ pass }: Turn): boolean =>
    pass.run.runId === run.runId ||
    (!turn.isOwed && doesTheWorkOf(pass.run, { ...run, entity: turn.work.entity }));
  if (done.some(mends)) return false;
  // Other runs have succeeded since, without doing this work. In time, it counts as given up.
  return done.length === 0 || Date.now() - Date.parse(finishOf(turn)) < REMEMBERED_MS;
}

/** These skips owe their run nothing, and yet do nothing about an earlier failure. */
const LEAVES_IT: readonly EntitySummary['reason'][] = ['listed', 'disabled', 'removed'];
