import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { SECRETS_VARIABLE } from '../../pipeline/aws-settings.ts';
import { messageOf } from '../../pipeline/error-record.ts';
import { PermanentError } from '../../pipeline/errors.ts';
import type { SecretReader } from '../protocol/step.ts';
import { CLIENT_CONFIG } from './clients.ts';

/** The remedy for each of the errors that another attempt cannot fix. */
const REMEDIES: Readonly<Record<string, string>> = {
  ResourceNotFoundException:
    "Create it in the stack's account and region, and store a value in it.",
  AccessDeniedException:
    "Allow the worker's role secretsmanager:GetSecretValue on it, and kms:Decrypt on its key.",
  DecryptionFailure: "Enable its KMS key, and allow the worker's role kms:Decrypt on that key.",
  InvalidRequestException: 'If it is scheduled for deletion, restore it.',
  InvalidParameterException: "Correct its name in the construct's secrets, and deploy again.",
};

/** It keeps no value, so an attempt after a rotation gets the new one. */
export function secretsManagerReader(): SecretReader {
  const client = new SecretsManagerClient(CLIENT_CONFIG);
  const ids = JSON.parse(process.env[SECRETS_VARIABLE] ?? '{}') as Record<string, string>;
  return async (name) => {
    const SecretId = ids[name];
    if (!SecretId)
      throw new PermanentError(`The stack was given no secret ${name}.`, {
        suggestion: "Add it to the construct's secrets, and deploy again.",
      });
    const { SecretString } = await client
      .send(new GetSecretValueCommand({ SecretId }))
      .catch((cause: unknown) => {
        const suggestion = REMEDIES[(cause as Error).name];
        if (!suggestion) throw cause;
        throw new PermanentError(
          `The secret ${name} cannot be read from ${SecretId}: ${messageOf(cause)}`,
          { suggestion, cause },
        );
      });
    if (SecretString) return SecretString;
    throw new PermanentError(`The secret ${name} holds no text.`, {
      suggestion: `Store a string in ${SecretId}.`,
    });
  };
}
