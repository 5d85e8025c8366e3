import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { expect, test } from 'vitest';
import { secretsManagerReader } from '../../../lambdas/aws/secrets-manager.ts';
import { SECRETS_VARIABLE } from '../../../pipeline/aws-settings.ts';
import { isPermanent } from '../../../pipeline/errors.ts';
import { mockService, setVariable } from '../../support/faults.ts';

function faultOf(secret: string, errorName: string) {
  setVariable(SECRETS_VARIABLE, JSON.stringify({ TOKEN: 'vendor' }));
  mockService(SecretsManagerClient).rejects(Object.assign(new Error('No.'), { name: errorName }));
  return secretsManagerReader()(secret).catch((error) => error);
}

test.each([
  ['TOKEN', 'ResourceNotFoundException', 'TOKEN cannot be read from vendor: No. Create it'],
  ['TOKEN', 'AccessDeniedException', 'secretsmanager:GetSecretValue'],
  ['TOKEN', 'DecryptionFailure', 'kms:Decrypt'],
  ['TOKEN', 'InvalidRequestException', 'restore it'],
  ['OTHER', 'ValidationException', 'given no secret OTHER'],
])('%s with %s is not retried, and says what to fix', async (secret, errorName, remedy) => {
  const fault = await faultOf(secret, errorName);
  expect([isPermanent(fault), fault.message]).toEqual([true, expect.stringContaining(remedy)]);
});

test('throttling is left to the retry policy', async () => {
  const fault = await faultOf('TOKEN', 'ThrottlingException');
  expect([isPermanent(fault), fault.name]).toEqual([false, 'ThrottlingException']);
});
