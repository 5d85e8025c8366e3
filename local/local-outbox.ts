import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createOnce, type Ledger } from '../lambdas/ledger/ledger.ts';
import type { DeadLetter, DeadLetters, Outbox } from '../lambdas/run/notify/outbox.ts';
import { EVENT_SOURCE, FAILOVER_EXHAUSTED, RUN_FINISHED } from '../pipeline/aws-settings.ts';
import { DEFAULT_STAGE } from '../pipeline/params.ts';
import type { Folders } from './folders.ts';

const PARTITION = 'dead-letters';

/** A laptop's dead-letter queue, kept in its ledger. */
export class LocalDeadLetters implements DeadLetters {
  constructor(private readonly ledger: Ledger) {}

  async add(letter: DeadLetter): Promise<void> {
    await createOnce(this.ledger, { partition: PARTITION, id: `letter#${letter.id}` }, letter);
  }

  async sweep(isDone: (letter: DeadLetter) => Promise<boolean>): ReturnType<DeadLetters['sweep']> {
    const [kept, removed]: [DeadLetter[], DeadLetter[]] = [[], []];
    const cleared = new Set((await this.ledger.list(PARTITION, 'cleared#')).map(({ id }) => id));
    for (const { value: letter } of await this.ledger.list<DeadLetter>(PARTITION, 'letter#')) {
      const id = `cleared#${letter.id}`;
      if (cleared.has(id)) continue;
      const done = await isDone(letter);
      if (done) await createOnce(this.ledger, { partition: PARTITION, id }, {});
      (done ? removed : kept).push(letter);
    }
    return { kept, removed };
  }
}

/**
 * A local run sends no alerts, since its user sees the log and the summary. The events for
 * EventBridge go to a file.
 */
export function localOutbox(deadLetters: LocalDeadLetters, { state, stage }: Folders): Outbox {
  const nobodyListens = async (): Promise<void> => {};
  const emit =
    (type: string) =>
    (detail: object): Promise<void> =>
      appendFile(
        join(state, 'events.jsonl'),
        `${JSON.stringify({ source: EVENT_SOURCE, 'detail-type': type, detail })}\n`,
      );
  return {
    commandFlags: stage === DEFAULT_STAGE ? '' : ` --stage ${stage}`,
    deadLetter: (letter) => deadLetters.add(letter),
    alert: nobodyListens,
    runFinished: emit(RUN_FINISHED),
    failoverExhausted: emit(FAILOVER_EXHAUSTED),
    register: nobodyListens,
    measure: nobodyListens,
  };
}
