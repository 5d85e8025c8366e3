import { S3Client } from '@aws-sdk/client-s3';
import { SFNClient } from '@aws-sdk/client-sfn';
import { GetParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import {
  type AwsSettings,
  type SubscriberAddress,
  subscriberParameter,
} from '../../pipeline/aws-settings.ts';
import { PipelineExecutionError } from '../../pipeline/errors.ts';
import type { Peers } from '../protocol/peers.ts';
import { S3Store } from '../store/s3-store.ts';
import { CLIENT_CONFIG, ledgerOnDynamoDb } from './clients.ts';
import { SfnExecutions } from './sfn-executions.ts';

export function awsPeers(settings: AwsSettings): Peers {
  return {
    lakeAt(location) {
      const [, bucket = '', prefix] = /^s3:\/\/([^/]+)\/(.*)$/s.exec(location) ?? [];
      return new S3Store(new S3Client(CLIENT_CONFIG), bucket, prefix);
    },

    async withSubscriber({ to }, work) {
      const address = await addressOf(settings, to);
      const executions = new SfnExecutions(new SFNClient(CLIENT_CONFIG), address.stateMachineArn);
      return work({
        ledger: ledgerOnDynamoDb(address),
        wake: (id) => executions.start(`handoff-${id}`, { trigger: { source: 'handoff', id } }),
      });
    },
  };
}

async function addressOf(settings: AwsSettings, subscriber: string): Promise<SubscriberAddress> {
  try {
    const { Parameter } = await new SSMClient(CLIENT_CONFIG).send(
      new GetParameterCommand({ Name: subscriberParameter(settings, subscriber) }),
    );
    return JSON.parse(Parameter?.Value as string) as SubscriberAddress;
  } catch (error) {
    // The subscription creates the parameter and grants the right to read it.
    if (!['ParameterNotFound', 'AccessDeniedException'].includes((error as Error).name))
      throw error;
    throw new PipelineExecutionError(`${subscriber} has not subscribed.`, {
      suggestion: 'Call subscribeTo on its construct with this one, and deploy it.',
      cause: error,
    });
  }
}
