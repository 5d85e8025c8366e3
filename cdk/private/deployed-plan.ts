import { Token } from 'aws-cdk-lib';
import { DEFAULT_STAGE, deployedAs } from '../../pipeline/params.ts';
import type { Plan } from '../../pipeline/plan.ts';
import { refusal } from '../../pipeline/schema/validate.ts';
import type { SteplakeProps } from '../props.ts';

/** Checks the props against the Plan, and gives the Plan with their stage and parameters in it. */
export function deployedPlanOf(
  plan: Plan,
  { stage = DEFAULT_STAGE, params = {}, secrets = {} }: SteplakeProps,
): Plan {
  const problems = [
    ...plan.secrets
      .filter((name) => !Object.hasOwn(secrets, name))
      .map((name) => `it declares the secret ${name}; give the construct secrets: { ${name}: … }`),
    // The values are bundled with the code, where CloudFormation cannot fill anything in.
    ...Object.keys(params)
      .filter((name) => Token.isUnresolved(params[name]))
      .map(
        (name) => `params.${name} is not known until the stack is deployed; pass it in environment`,
      ),
  ];
  if (problems.length > 0) throw refusal(`pipeline ${plan.name}`, problems);
  return deployedAs(plan, stage, params);
}

/** The suffix that tells a stage's names from other stages'. The default stage has none. */
export function stageSuffix({ stage }: Plan, separator: string): string {
  return stage === DEFAULT_STAGE ? '' : separator + stage;
}
