import { ArnFormat, Names, Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

/** Names that are fixed in advance, so that resources which need each other form no dependency cycle. */
export function namesOf(
  construct: Construct,
): Record<'deployment' | 'stack' | 'stateMachine' | 'stateMachineArn', string> {
  const stack = Stack.of(construct);
  const path = construct.node.path.slice(stack.node.path.length + 1).replace(/[^\w.-]+/g, '-');
  const stateMachine = Names.uniqueResourceName(construct, { maxLength: 80, separator: '-' });
  // A nested stack's name is not known until it is deployed.
  const deployment = Token.isUnresolved(stack.stackName)
    ? stateMachine
    : `${stack.stackName}_${path}`;
  return {
    deployment: deployment.toLowerCase().replace(/\W+/g, '_'),
    stack: `${stack.stackName}/${path}`,
    stateMachine,
    stateMachineArn: stack.formatArn({
      service: 'states',
      resource: 'stateMachine',
      resourceName: stateMachine,
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    }),
  };
}
