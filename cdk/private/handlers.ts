import { Duration, Size, Stack } from 'aws-cdk-lib';
import { Grant } from 'aws-cdk-lib/aws-iam';
import { Architecture, type Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import {
  type AwsSettings,
  SCRATCH_FOLDER,
  SECRETS_VARIABLE,
  SETTINGS_VARIABLE,
} from '../../pipeline/aws-settings.ts';
import { PRIVATE_ROOT } from '../../pipeline/lake-folders.ts';
import { FEEDS, FRESHNESS } from '../../pipeline/names.ts';
import type { HandlerName } from '../../pipeline/payloads.ts';
import type { Plan } from '../../pipeline/plan.ts';
import type { SteplakeProps } from '../props.ts';
import { lightCode, workerCode } from './assets.ts';
import type { Channels } from './channels.ts';
import { type HandlerOptions, handlerFunction } from './handler-function.ts';
import type { Spark } from './spark.ts';
import type { Storage } from './storage.ts';

// What tells whether a table has changed, in both stored formats. No data file lies there.
const LOGS_AND_STATES = ['*/_delta_log/', `${PRIVATE_ROOT}/*/state/`, '*/_steplake/state/'];

export interface HandlersProps {
  readonly props: SteplakeProps;
  readonly entry: string;
  readonly plan: Plan;
  readonly settings: AwsSettings;
  readonly storage: Storage;
  readonly channels: Channels;
  readonly spark?: Spark;
  readonly logGroup: ILogGroup;
}

/** The Lambdas, and what each may do. */
export class Handlers extends Construct {
  readonly tasks: Readonly<Record<HandlerName, LambdaFunction>>;
  /** The worker's environment, which engines share. */
  readonly environment: Readonly<Record<string, string>>;
  private readonly light: HandlerOptions;
  private readonly worker: HandlerOptions;

  constructor(
    scope: Construct,
    private readonly parts: HandlersProps,
  ) {
    super(scope, 'Handlers');
    const { props, entry, plan, settings, storage, logGroup } = parts;
    const {
      architecture = Architecture.X86_64,
      memorySize = 3008,
      ephemeralStorageSize = Size.gibibytes(10),
    } = props;
    const environment = { [SETTINGS_VARIABLE]: Stack.of(this).toJsonString(settings) };
    this.light = {
      code: lightCode(plan),
      architecture: Architecture.ARM_64,
      memorySize: 512,
      environment,
      logGroup,
    };
    this.worker = {
      code: workerCode(plan, entry, architecture),
      architecture,
      memorySize,
      ephemeralStorageSize,
      environment,
      logGroup,
    };

    const { vpc, vpcSubnets, securityGroups, secrets = {} } = props;
    // A secret that was imported by name has only a partial ARN, which can match another secret.
    const secretIds = Object.entries(secrets).map(([name, secret]) => [
      name,
      secret.secretFullArn ?? secret.secretName,
    ]);
    const process = {
      ...this.worker,
      vpc,
      vpcSubnets,
      securityGroups: securityGroups?.slice(),
      environment: {
        ...props.environment,
        ...environment,
        [SECRETS_VARIABLE]: Stack.of(this).toJsonString(Object.fromEntries(secretIds)),
      },
    };
    this.environment = process.environment;
    this.tasks = {
      StartRun: this.handler('StartRun', this.light),
      PlanWave: this.handler('PlanWave', this.light),
      Process: this.handler('Process', process),
      Settle: this.handler('Settle', this.light),
      Report: this.announcer('Report'),
      Gate: this.handler('Gate', this.light),
    };

    const { Process, Settle, Report } = this.tasks;
    // A redrive can start in any handler, which then checks whether the lease's holder is still running.
    for (const fn of Object.values(this.tasks)) this.grantDescribe(fn);
    this.grantStart(this.tasks.PlanWave);
    for (const folder of LOGS_AND_STATES) storage.grantLake(this.tasks.PlanWave, ['read'], folder);
    storage.grantLanding(Process);
    parts.spark?.grantStart(Process);
    parts.spark?.grantCancel(Settle);
    for (const fn of [Process, Settle]) storage.grantLake(fn, ['read', 'write']);
    storage.grantLake(Report, ['delete'], SCRATCH_FOLDER);
    for (const secret of Object.values(secrets)) secret.grantRead(Process);
    if (plan.tasks.some(({ key }) => key === FEEDS || key === FRESHNESS))
      parts.channels.grantPublish(Process);
    for (const topic of Object.values(props.ownerTopics ?? {})) topic.grantPublish(Process);
  }

  aftermath(): LambdaFunction {
    const fn = this.announcer('Aftermath');
    this.parts.spark?.grantCancel(fn);
    this.grantDescribe(fn);
    return fn;
  }

  landing(): LambdaFunction {
    const fn = handlerFunction(this, 'Landing', { ...this.light, timeout: Duration.minutes(1) });
    this.parts.storage.grantLedger(fn, 'read');
    this.grantStart(fn);
    return fn;
  }

  /** The only role that can delete from a table. */
  maintain(): LambdaFunction {
    // It goes on where it stopped next time, so an immediate retry would add nothing.
    const fn = this.handler('Maintain', { ...this.worker, retryAttempts: 0 });
    this.parts.storage.grantLake(fn, ['read', 'write', 'delete']);
    return fn;
  }

  private handler(name: string, options: HandlerOptions): LambdaFunction {
    const fn = handlerFunction(this, name, options);
    this.parts.storage.grantLedger(fn, 'write');
    return fn;
  }

  private announcer(name: string): LambdaFunction {
    const fn = this.handler(name, this.light);
    this.parts.channels.grantAnnounce(fn);
    this.grantStart(fn);
    return fn;
  }

  // The grant names the state machine. A reference would make it and the functions depend on each other.
  private grantStart(grantee: LambdaFunction): void {
    Grant.addToPrincipal({
      grantee,
      actions: ['states:StartExecution'],
      resourceArns: [this.parts.settings.stateMachineArn],
    });
  }

  private grantDescribe(grantee: LambdaFunction): void {
    const executions = `${this.parts.settings.stateMachineArn.replace(':stateMachine:', ':execution:')}:*`;
    Grant.addToPrincipal({
      grantee,
      actions: ['states:DescribeExecution'],
      resourceArns: [executions],
    });
  }
}
