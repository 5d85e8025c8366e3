import { Stack } from 'aws-cdk-lib';
import { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { StateGraph } from 'aws-cdk-lib/aws-stepfunctions';
import { HANDLER_NAMES } from '../pipeline/payloads.ts';
import type { MachineShape } from './machine-shape.ts';
import { type Functions, pipelineMachine } from './pipeline-machine.ts';

/** The machine as Amazon States Language, with functions that bear their handlers' names. */
export function synthesize(shape: MachineShape): object {
  const stack = new Stack();
  const functions = HANDLER_NAMES.map((name) => [
    name,
    LambdaFunction.fromFunctionArn(
      stack,
      `${name}Function`,
      `arn:aws:lambda:us-east-1:123456789012:function:${name}`,
    ),
  ]);
  const start = pipelineMachine(stack, shape, Object.fromEntries(functions) as Functions);
  return stack.resolve(new StateGraph(start, 'steplake').toGraphJson()) as object;
}
