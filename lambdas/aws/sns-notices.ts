import { PublishCommand, SNSClient } from '@aws-sdk/client-sns';
import type { AwsSettings } from '../../pipeline/aws-settings.ts';
import type { Notice } from '../../pipeline/health.ts';
import { redact } from '../../pipeline/redaction.ts';
import { aimMessages } from '../../pipeline/suggested-commands.ts';
import { CLIENT_CONFIG } from './clients.ts';

/** A notice goes to its owner's topic if there is one. Otherwise, and when it escalates, to the pipeline's. */
export function snsNotices(
  { topicArn, ownerTopics = {}, stack }: AwsSettings,
  pipeline: string,
): (notice: Notice) => Promise<void> {
  const sns = new SNSClient(CLIENT_CONFIG);
  const topics = new Map(Object.entries(ownerTopics));
  return async (notice) => {
    const { id, kind, severity, owner, escalate } = notice;
    const own = topics.get(owner ?? '');
    const attributes = Object.entries({ id, kind, severity, owner, escalate }).filter(
      ([, value]) => value,
    );
    for (const TopicArn of new Set([own ?? topicArn, ...(escalate ? [topicArn] : [])])) {
      await sns.send(
        new PublishCommand({
          TopicArn,
          // Users' text stays out of the subject, which must be one short line.
          Subject: `steplake ${pipeline}: ${severity} ${kind}`.slice(0, 99),
          Message: redact(
            JSON.stringify(
              { ...aimMessages(notice, ` --stack ${stack}`), pipeline, stack },
              null,
              2,
            ),
          ),
          MessageAttributes: Object.fromEntries(
            attributes.map(([name, value]) => [
              name,
              { DataType: 'String', StringValue: String(value) },
            ]),
          ),
        }),
      );
    }
  };
}
