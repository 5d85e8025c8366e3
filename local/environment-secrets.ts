import { PermanentError } from '../pipeline/errors.ts';
import type { Plan } from '../pipeline/plan.ts';
import { hideSecret } from '../pipeline/redaction.ts';

export async function readSecret(name: string): Promise<string> {
  const value = process.env[name];
  if (value) return value;
  throw new PermanentError(`The secret ${name} is not set.`, {
    suggestion: `A local run reads it from the environment: export ${name}=…`,
  });
}

/** Code can reach a variable without `context.secret`, so each is hidden before any code runs. */
export function hideDeclaredSecrets({ secrets }: Plan): void {
  for (const value of secrets.map((name) => process.env[name])) if (value) hideSecret(value);
}
