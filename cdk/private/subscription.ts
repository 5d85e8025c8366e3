import { Names, Stack } from 'aws-cdk-lib';
import { type IRole, Policy, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { CfnParameter } from 'aws-cdk-lib/aws-ssm';
import { Construct } from 'constructs';
import {
  type AwsSettings,
  type SubscriberAddress,
  subscriberParameter,
} from '../../pipeline/aws-settings.ts';
import { handoffName, inboxPartition } from '../../pipeline/handoff-names.ts';
import { foldersOfTable } from '../../pipeline/lake-folders.ts';
import { type Plan, tasksOf } from '../../pipeline/plan.ts';
import { refusal } from '../../pipeline/schema/validate.ts';
import { acknowledge } from './acknowledge.ts';
import type { Storage } from './storage.ts';

export interface Party {
  readonly plan: Plan;
  readonly settings: AwsSettings;
  readonly storage: Storage;
  readonly workerRole: IRole;
}

/** The grants for a handoff. They are all in the subscriber's stack, so the upstream's stack never depends on a subscriber's. */
export class Subscription extends Construct {
  constructor(scope: Construct, upstream: Party, downstream: Party) {
    super(scope, `Subscription-${upstream.plan.name}`);
    const handoffs = matchedHandoffs(upstream.plan, downstream.plan);
    const stack = Stack.of(this);
    const { ledgerTable, stateMachineArn } = downstream.settings;
    const name = subscriberParameter(upstream.settings, downstream.plan.name);
    const address: SubscriberAddress = { ledgerTable, stateMachineArn };
    new CfnParameter(this, 'Address', { type: 'String', name, value: stack.toJsonString(address) });

    const allow = (
      actions: string[],
      resource: string,
      conditions?: Record<string, unknown>,
    ): PolicyStatement => new PolicyStatement({ actions, resources: [resource], conditions });
    new Policy(this, 'Deliver', {
      // CDK's own name is unique only within a stack, and every subscriber's stack adds one to this role.
      policyName: Names.uniqueResourceName(this, { maxLength: 128, separator: '-' }),
      roles: [upstream.workerRole],
      statements: [
        allow(
          ['ssm:GetParameter'],
          stack.formatArn({ service: 'ssm', resource: `parameter${name}` }),
        ),
        allow(
          ['dynamodb:GetItem', 'dynamodb:Query', 'dynamodb:PutItem'],
          downstream.storage.ledger.tableArn,
          {
            'ForAllValues:StringEquals': {
              'dynamodb:LeadingKeys': handoffs.map(({ from }) => inboxPartition(from)),
            },
          },
        ),
        allow(['kms:Decrypt'], downstream.storage.key.keyArn, {
          StringLike: { 'kms:ViaService': 'dynamodb.*' },
        }),
        allow(['states:StartExecution'], stateMachineArn),
      ],
    });

    for (const folder of handoffs.flatMap(({ folders }) => folders))
      upstream.storage.grantLake(downstream.workerRole, ['read'], folder);
    acknowledge(this, 'IAM5', 'The key is used only through DynamoDB, in whichever region.');
  }
}

function matchedHandoffs(upstream: Plan, downstream: Plan): { from: string; folders: string[] }[] {
  const offered = tasksOf(upstream, 'handoff')
    .filter(({ to }) => to === downstream.name)
    .map(({ key, table }) => {
      // A version that was handed over before a rename is still in the old folder.
      const former = upstream.entities.find((entity) => entity.key === table)?.renamedFrom ?? [];
      return {
        from: handoffName(upstream, key),
        folders: [table, former]
          .flat()
          .flatMap(foldersOfTable)
          .map((folder) => `${folder}/`),
      };
    });
  const taken = downstream.entities.flatMap(({ source }) =>
    source.kind === 'handoff' && source.from.startsWith(`${upstream.name}.`) ? source.from : [],
  );
  const problems = [
    ...(taken.length === 0
      ? [`no bronze entity takes from ${upstream.name}; give one handoff: '${upstream.name}.…'`]
      : []),
    ...taken
      .filter((wanted) => !offered.some(({ from }) => from === wanted))
      .map(
        (wanted) =>
          `it takes ${wanted}, which ${upstream.name} does not hand over; declare it there with to: '${downstream.name}'`,
      ),
  ];
  if (problems.length > 0) throw refusal(`pipeline ${downstream.name}`, problems);
  return offered;
}
