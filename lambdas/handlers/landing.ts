import type { Services } from '../run/services.ts';
import { startForLanding } from '../run/triggers.ts';
import { type TaskHandler, taskHandler } from './task-handler.ts';

export interface SqsEvent {
  readonly Records: readonly { messageId: string; attributes: { SentTimestamp: string } }[];
}

/** Called with a batch of S3's events. Only their times matter: a run finds the files itself. */
export function landingHandler(services: Services): TaskHandler<SqsEvent, void> {
  return taskHandler('Landing', services, ({ Records }) =>
    startForLanding(
      services,
      Records.map(({ messageId, attributes }) => ({
        id: messageId,
        at: Number(attributes.SentTimestamp),
      })),
    ),
  );
}
