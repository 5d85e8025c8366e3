import { createOnce, type Ledger } from '../lambdas/ledger/ledger.ts';
import type { DeadLetter, DeadLetters, Outbox } from '../lambdas/notify/outbox.ts';
import { DEFAULT_STAGE } from '../pipeline/params.ts';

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

/** Whoever runs a pipeline locally has its log and summary, so only dead letters are kept. */
export function localOutbox(deadLetters: LocalDeadLetters, stage: string): Outbox {
  const nobodyListens = async (): Promise<void> => {};
  return {
    commandFlags: stage === DEFAULT_STAGE ? '' : ` --stage ${stage}`,
    deadLetter: (letter) => deadLetters.add(letter),
    alert: nobodyListens,
    runFinished: nobodyListens,
    register: nobodyListens,
    measure: nobodyListens,
  };
}
