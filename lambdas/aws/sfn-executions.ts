import {
  DescribeExecutionCommand,
  type SFNClient,
  StartExecutionCommand,
} from '@aws-sdk/client-sfn';
import { lambdaError } from '../../pipeline/error-record.ts';
import type { Continuer, ExecutionStatus, Executions } from '../run/services.ts';

export class SfnExecutions implements Executions, Continuer {
  constructor(
    private readonly client: SFNClient,
    private readonly stateMachineArn: string,
  ) {}

  /** Known before the execution exists, since it follows from the name. */
  arnOf(name: string): string {
    return `${this.stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`;
  }

  async start(name: string, input: object): Promise<void> {
    const { stateMachineArn } = this;
    try {
      await this.client.send(
        new StartExecutionCommand({ stateMachineArn, name, input: JSON.stringify(input) }),
      );
    } catch (error) {
      if ((error as Error).name !== 'ExecutionAlreadyExists') throw error;
    }
  }

  async continueIn(name: string, input: object): Promise<string> {
    await this.start(name, input);
    return this.arnOf(name);
  }

  async describe(executionArn: string): Promise<ExecutionStatus | undefined> {
    try {
      const execution = await this.client.send(new DescribeExecutionCommand({ executionArn }));
      return {
        status:
          execution.status === 'PENDING_REDRIVE' ? 'RUNNING' : (execution.status ?? 'RUNNING'),
        redriveCount: execution.redriveCount ?? 0,
        stoppedAt: execution.stopDate?.toISOString(),
        error: execution.error ? lambdaError(execution.error, execution.cause) : undefined,
      };
    } catch (error) {
      // Step Functions forgets an execution 90 days after its end.
      if ((error as Error).name === 'ExecutionDoesNotExist') return undefined;
      throw error;
    }
  }
}
