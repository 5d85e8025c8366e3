// No emulator has RedriveExecution, so a mock takes the call and plays the redrive locally.
import { DescribeExecutionCommand, RedriveExecutionCommand, SFNClient } from '@aws-sdk/client-sfn';
import { expect, test } from 'vitest';
import { StackDeployment } from '../../ops/stack/stack-deployment.ts';
import { mockService } from '../support/faults.ts';
import { fail, Project, pull } from '../support/project.ts';

async function failedOnStack() {
  const source = { ids: (): number[] => fail() };
  const project = new Project({ bronze: { a: pull(() => source.ids()) } });
  const { runId } = await project.run();
  const { ledger, executions } = project.deployment;
  const sfn = mockService(SFNClient);
  sfn.on(DescribeExecutionCommand).callsFake(async ({ executionArn }) => {
    const { status, redriveCount } = await executions.describe(executionArn);
    return { status, redriveCount };
  });
  const stack = Object.assign(new StackDeployment({ stack: 'Prod/Shop', stateMachineArn: '' }), {
    ledger,
    pollMs: 10,
  });
  return { project, source, runId, sfn, stack };
}

test('redrive calls RedriveExecution, and follows the new pass and not the old one', async () => {
  const { project, source, runId, sfn, stack } = await failedOnStack();
  source.ids = () => [1];
  let redriven: Promise<unknown>;
  sfn.on(RedriveExecutionCommand, { executionArn: runId }).callsFake(async () => {
    redriven = project.redrive();
  });
  const messages = [];
  expect(
    await stack.redrive('last', { log: ({ message }) => messages.push(message) }),
  ).toMatchObject({ runId, pass: 2, status: 'succeeded' });
  expect(messages).toEqual([
    expect.stringContaining('console.aws.amazon.com'),
    'succeeded on attempt 1: 1 read, 1 written, 0 quarantined',
  ]);
  await redriven;
});

test('when AWS refuses a redrive, it points to --resume', async () => {
  const { runId, sfn, stack } = await failedOnStack();
  sfn
    .on(RedriveExecutionCommand)
    .rejects({ name: 'ExecutionNotRedrivable', message: 'Execution redrivable period exceeded.' });
  await expect(stack.redrive('last', { log: () => {} })).rejects.toThrow(
    `period exceeded. Resume it instead: steplake run --stack Prod/Shop --resume ${runId}`,
  );
});
