import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { GlueClient } from '@aws-sdk/client-glue';
import { S3Client } from '@aws-sdk/client-s3';
import { RedriveExecutionCommand, SFNClient, StopExecutionCommand } from '@aws-sdk/client-sfn';
import { CLIENT_CONFIG, ledgerOnDynamoDb, storesOnS3 } from '../../lambdas/aws/clients.ts';
import { EmrServerless } from '../../lambdas/aws/emr-serverless.ts';
import { unregisterTable } from '../../lambdas/aws/glue-catalog.ts';
import { SfnExecutions } from '../../lambdas/aws/sfn-executions.ts';
import { SqsDeadLetters, sqsClient } from '../../lambdas/aws/sqs-dead-letters.ts';
import { isSameOwner } from '../../lambdas/ledger/lease.ts';
import type { Ledger } from '../../lambdas/ledger/ledger.ts';
import type { PassOwner } from '../../lambdas/ledger/records.ts';
import { RunRecords } from '../../lambdas/ledger/run-records.ts';
import type { DeadLetters } from '../../lambdas/run/notify/outbox.ts';
import type { ObjectStore } from '../../lambdas/store/object-store.ts';
import { S3Store } from '../../lambdas/store/s3-store.ts';
import { LIGHT_WIRING } from '../../lambdas/worker/light-wiring.ts';
import type { StackDescription } from '../../pipeline/aws-settings.ts';
import { deferredTo, onlyLocalRunsDefer } from '../../pipeline/deferral.ts';
import { messageOf } from '../../pipeline/error-record.ts';
import { PipelineConfigurationError, RunInProgressError } from '../../pipeline/errors.ts';
import type { TimedLogEntry } from '../../pipeline/log.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import type { Plan } from '../../pipeline/plan.ts';
import { parseRunOptions, type RunOptions } from '../../pipeline/run-options.ts';
import type { RunSummary } from '../../pipeline/summary.ts';
import {
  type Deployment,
  type EngineAccess,
  newExecutionName,
  summaryOfPass,
  type Watcher,
} from '../deployment.ts';
import { readRunLog } from './cloudwatch-logs.ts';
import { LedgerLog } from './ledger-log.ts';

const REDRIVE_REFUSALS = ['ExecutionNotRedrivable', 'ExecutionDoesNotExist'];

/** A pipeline on AWS, reached with the caller's own credentials. */
export class StackDeployment implements Deployment {
  readonly landing: ObjectStore;
  readonly lake: ObjectStore;
  readonly scratch: ObjectStore;
  readonly ledger: Ledger;
  readonly executions: SfnExecutions;
  readonly deadLetters: DeadLetters;
  readonly temporaryFolder = tmpdir();
  readonly pollMs = 1000;
  readonly taskInspectors = LIGHT_WIRING.taskInspectors;
  private readonly sfn = new SFNClient(CLIENT_CONFIG);

  constructor(private readonly description: StackDescription) {
    ({ landing: this.landing, lake: this.lake, scratch: this.scratch } = storesOnS3(description));
    this.ledger = ledgerOnDynamoDb(description);
    this.executions = new SfnExecutions(this.sfn, description.stateMachineArn);
    this.deadLetters = new SqsDeadLetters(sqsClient(), description.deadLetterQueueUrl);
  }

  /** The deployed Plan, which may differ from the file at hand. */
  async plan(): Promise<Plan> {
    const assets = new S3Store(new S3Client(CLIENT_CONFIG), this.description.planBucket);
    const bytes = await assets.get(this.description.planKey);
    if (bytes) return JSON.parse(bytes.toString()) as Plan;
    throw new PipelineConfigurationError(`${assets.locate(this.description.planKey)} is gone.`, {
      suggestion: 'Deploy the stack again.',
    });
  }

  async run(given: RunOptions, watcher: Watcher): Promise<RunSummary> {
    const options = parseRunOptions(given);
    if (deferredTo(options)) throw onlyLocalRunsDefer();
    const resume = options.resume && (await RunRecords.find(this.ledger, options.resume)).runId;
    const name = newExecutionName();
    await this.executions.start(name, { ...options, resume });
    return this.follow(
      resume ?? name,
      { executionId: this.executions.arnOf(name), redriveCount: 0 },
      watcher,
    );
  }

  async redrive(idOrLast: string, watcher: Watcher): Promise<RunSummary> {
    const records = await RunRecords.find(this.ledger, idOrLast);
    const pass = await records.latestPass();
    const executionId = pass?.executionId ?? this.executions.arnOf(records.runId);
    const before = await this.executions.describe(executionId);
    if (before?.status === 'RUNNING')
      throw new RunInProgressError(`Run ${records.runId} is still running.`);

    await this.sfn
      .send(new RedriveExecutionCommand({ executionArn: executionId }))
      .catch((error: unknown) => {
        if (!REDRIVE_REFUSALS.includes((error as Error).name)) throw error;
        throw new PipelineConfigurationError(
          `AWS will not redrive run ${records.runId}: ${messageOf(error)}`,
          {
            suggestion: `Resume it instead: steplake run --stack ${this.description.stack} --resume ${records.runId}`,
          },
        );
      });
    return this.follow(
      records.runId,
      { executionId, redriveCount: (before?.redriveCount ?? 0) + 1 },
      watcher,
    );
  }

  async stop(executionArn: string): Promise<void> {
    await this.sfn.send(
      new StopExecutionCommand({ executionArn, cause: 'Stopped from the command line.' }),
    );
  }

  async logs(records: RunRecords): Promise<TimedLogEntry[]> {
    return readRunLog(this.description.logGroup, await records.run());
  }

  async engineAccess(): Promise<EngineAccess> {
    const { stage, deployedParams: params } = await this.plan();
    const { description: settings } = this;
    return { stage, params, settings, spark: settings.emr && new EmrServerless('', settings.emr) };
  }

  unregister(entity: EntityKey): Promise<void> {
    return unregisterTable(new GlueClient(CLIENT_CONFIG), this.description, entity);
  }

  async close(): Promise<void> {}

  private async follow(
    runId: string,
    first: PassOwner,
    { log, signal, onRun }: Watcher,
  ): Promise<RunSummary> {
    log({ level: 'info', message: `execution: ${consoleLink(first.executionId)}` });
    onRun?.(runId);
    const records = new RunRecords(this.ledger, runId);
    const story = new LedgerLog(records, log);
    let [owner, stopped] = [first, false];
    for (;;) {
      if (signal?.aborted && !stopped) {
        await this.stop(owner.executionId);
        stopped = true;
      }
      const execution = await this.executions.describe(owner.executionId);
      const pass = await records.passOf(owner);
      if (pass) await story.catchUp(pass);
      if (pass && !isSameOwner(pass, owner)) {
        [owner, stopped] = [pass, false];
        log({ level: 'info', message: `the run continues in ${consoleLink(owner.executionId)}` });
        continue;
      }
      // For a moment after a start or a redrive, AWS may still describe what was there before.
      const ended =
        execution && execution.status !== 'RUNNING' && execution.redriveCount >= owner.redriveCount;
      if (ended) return summaryOfPass(this, runId, owner, execution.error);
      await sleep(this.pollMs);
    }
  }
}

function consoleLink(executionArn: string): string {
  const [, partition = '', , region] = executionArn.split(':');
  const hosts: Record<string, string> = {
    'aws-cn': 'console.amazonaws.cn',
    'aws-us-gov': 'console.amazonaws-us-gov.com',
  };
  const host = hosts[partition] ?? 'console.aws.amazon.com';
  return `https://${host}/states/home?region=${region}#/v2/executions/details/${executionArn}`;
}
