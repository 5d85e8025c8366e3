import {
  ChangeMessageVisibilityCommand,
  DeleteMessageCommand,
  type Message,
  ReceiveMessageCommand,
  SQSClient,
} from '@aws-sdk/client-sqs';
import pMap from 'p-map';
import type { DeadLetter, DeadLetters } from '../run/notify/outbox.ts';
import { CLIENT_CONFIG } from './clients.ts';

// The visibility timeout is long enough to read the whole queue before its first messages reappear.
const HIDDEN_SECONDS = 120;
const MAX_MESSAGES = 10_000;

export function sqsClient(): SQSClient {
  return new SQSClient({ ...CLIENT_CONFIG, useQueueUrlAsEndpoint: false });
}

export class SqsDeadLetters implements DeadLetters {
  constructor(
    private readonly client: SQSClient,
    private readonly QueueUrl: string,
  ) {}

  async sweep(isDone: (letter: DeadLetter) => Promise<boolean>): ReturnType<DeadLetters['sweep']> {
    const { client, QueueUrl } = this;
    const [kept, removed] = [new Map<string, DeadLetter>(), new Map<string, DeadLetter>()];
    const hidden = await this.receiveAll();
    try {
      for (const [messageId, { Body, ReceiptHandle }] of hidden) {
        const letter = JSON.parse(Body as string) as DeadLetter;
        const done = await isDone(letter);
        (done ? removed : kept).set(letter.id, letter);
        if (!done) continue;
        await client.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
        hidden.delete(messageId);
      }
    } finally {
      const show = ({ ReceiptHandle }: Message): Promise<unknown> =>
        client.send(
          new ChangeMessageVisibilityCommand({ QueueUrl, ReceiptHandle, VisibilityTimeout: 0 }),
        );
      await pMap(hidden.values(), show, { concurrency: 8 });
    }
    return { kept: [...kept.values()], removed: [...removed.values()] };
  }

  /**
   * Only a long poll asks all of SQS's servers, so only its empty answer proves that the queue is
   * empty.
   */
  private async receiveAll(): Promise<Map<string | undefined, Message>> {
    const messages = new Map<string | undefined, Message>();
    const request = {
      QueueUrl: this.QueueUrl,
      MaxNumberOfMessages: 10,
      WaitTimeSeconds: 1,
      VisibilityTimeout: HIDDEN_SECONDS,
    };
    while (messages.size < MAX_MESSAGES) {
      const { Messages = [] } = await this.client.send(new ReceiveMessageCommand(request));
      if (Messages.length === 0) break;
      for (const message of Messages) messages.set(message.MessageId, message);
    }
    return messages;
  }
}
