import { paginateGetParametersByPath, SSMClient } from '@aws-sdk/client-ssm';
import { CLIENT_CONFIG } from '../../lambdas/aws/clients.ts';
import { removeAbandoned } from '../../lambdas/store/scratch-names.ts';
import { parameterFolder, type StackDescription } from '../../pipeline/aws-settings.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { explainAccessError } from './access-errors.ts';
import { StackDeployment } from './stack-deployment.ts';

/** Finds a deployed pipeline by `Stack`, or by `Stack/Id` where the stack has several. */
export async function findStack(name: string): Promise<StackDeployment> {
  const [stack = ''] = name.split('/');
  const client = new SSMClient(CLIENT_CONFIG);
  const found: StackDescription[] = [];
  try {
    for await (const page of paginateGetParametersByPath(
      { client },
      { Path: parameterFolder(stack), Recursive: true },
    )) {
      found.push(
        ...(page.Parameters ?? []).map(
          ({ Value }) => JSON.parse(Value as string) as StackDescription,
        ),
      );
    }
  } catch (error) {
    throw explainAccessError(error);
  }

  const [description, another] = found.filter((one) => name === stack || one.stack === name);
  if (description && !another) {
    const deployment = new StackDeployment(description);
    await removeAbandoned(deployment.temporaryFolder);
    return deployment;
  }
  if (found.length === 0) {
    throw new PipelineConfigurationError(
      `No pipeline is deployed in a stack named ${stack} in ${await client.config.region()}.`,
      {
        suggestion: 'Check the name, AWS_REGION and AWS_PROFILE.',
      },
    );
  }
  throw new PipelineConfigurationError(`${name} does not name one pipeline.`, {
    suggestion: `Say --stack ${found.map((one) => one.stack).join(' or ')}.`,
  });
}
