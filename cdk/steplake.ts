import { resolve } from 'node:path';
import { Duration, RemovalPolicy, Size, Stack } from 'aws-cdk-lib';
import { AttributeType, BillingMode, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Policy, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { Architecture, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { DefinitionBody, StateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { type AwsSettings, SETTINGS_VARIABLE } from '../pipeline/aws-settings.ts';
import { HANDLER_NAMES, LAMBDA_TIMEOUT_SECONDS } from '../pipeline/payloads.ts';
import { machineShapeOf } from '../statemachines/machine-shape.ts';
import { type Functions, pipelineMachine } from '../statemachines/pipeline-machine.ts';
import { lightCode, workerCode } from './private/assets.ts';
import { compileSync } from './private/compile-sync.ts';

export interface SteplakeProps {
  /** The pipeline file, relative to the folder that `cdk` runs in. */
  readonly entry: string;
}

/** A pipeline on Step Functions, Lambda, S3 and DynamoDB. */
export class Steplake extends Construct {
  readonly stateMachine: StateMachine;

  constructor(scope: Construct, id: string, props: SteplakeProps) {
    super(scope, id);
    const entry = resolve(props.entry);
    const plan = compileSync(entry);
    const lake = new Bucket(this, 'Lake', { enforceSSL: true });
    const landing = new Bucket(this, 'Landing', { enforceSSL: true });
    const ledger = new Table(this, 'Ledger', {
      partitionKey: { name: 'pk', type: AttributeType.STRING },
      sortKey: { name: 'sk', type: AttributeType.STRING },
      billingMode: BillingMode.PAY_PER_REQUEST,
      removalPolicy: RemovalPolicy.RETAIN,
    });
    const settings: AwsSettings = {
      lakeBucket: lake.bucketName,
      lakePrefix: `${plan.name}/`,
      landingBucket: landing.bucketName,
      landingPrefix: '',
      ledgerTable: ledger.tableName,
    };

    const light = { code: lightCode(plan), memorySize: 512 };
    const worker = {
      code: workerCode(plan, entry, Architecture.X86_64),
      memorySize: 3008,
      ephemeralStorageSize: Size.gibibytes(10),
    };
    const entries = HANDLER_NAMES.map((name) => {
      const fn = new LambdaFunction(this, `${name}Function`, {
        ...(name === 'Process' ? worker : light),
        runtime: Runtime.NODEJS_24_X,
        handler: `index.${name}`,
        timeout: Duration.seconds(LAMBDA_TIMEOUT_SECONDS),
        environment: { [SETTINGS_VARIABLE]: Stack.of(this).toJsonString(settings) },
      });
      ledger.grantReadWriteData(fn);
      return [name, fn] as const;
    });
    const functions = Object.fromEntries(entries) as unknown as Functions;
    for (const fn of [functions.Process, functions.Settle, functions.Report])
      lake.grantReadWrite(fn);
    landing.grantRead(functions.Process);

    this.stateMachine = new StateMachine(this, 'StateMachine', {
      definitionBody: DefinitionBody.fromChainable(
        pipelineMachine(this, machineShapeOf(plan), functions),
      ),
    });
    // A policy of its own, or the functions would depend on the machine that depends on them.
    new Policy(this, 'DescribeExecutions', {
      roles: entries.flatMap(([, fn]) => fn.role ?? []),
      statements: [
        new PolicyStatement({
          actions: ['states:DescribeExecution'],
          resources: [`arn:*:states:*:*:execution:${this.stateMachine.stateMachineName}:*`],
        }),
      ],
    });
  }
}
