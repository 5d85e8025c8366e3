import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { SECRETS_VARIABLE } from '../../pipeline/aws-settings.ts';
import { PermanentError } from '../../pipeline/errors.ts';
import type { SecretReader } from '../protocol/step.ts';
import { CLIENT_CONFIG } from './clients.ts';

/** It keeps no value, so an attempt after a rotation gets the new one. */
export function secretsManagerReader(): SecretReader {
  const client = new SecretsManagerClient(CLIENT_CONFIG);
  const ids = JSON.parse(process.env[SECRETS_VARIABLE] ?? '{}') as Record<string, string>;
  return async (name) => {
    const { SecretString } = await client.send(new GetSecretValueCommand({ SecretId: ids[name] }));
    if (SecretString) return SecretString;
    throw new PermanentError(`The secret ${name} holds no text.`, {
      suggestion: `Store a string in ${ids[name]}.`,
    });
  };
}
