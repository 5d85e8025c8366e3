// It imports nothing of the AWS SDK, so that the command line can ask about any error.

import { messageOf } from '../../pipeline/error-record.ts';
import { PipelineConfigurationError, PipelineExecutionError } from '../../pipeline/errors.ts';

const UNREACHABLE =
  /^(ECONN(REFUSED|RESET)|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|ETIMEDOUT|EPIPE|TimeoutError)$/;
const EXPIRED = /^(ExpiredToken(Exception)?|TokenRefreshRequired)$/;
const REJECTED =
  /^(UnrecognizedClientException|InvalidClientTokenId|InvalidAccessKeyId|InvalidToken|InvalidSignatureException|SignatureDoesNotMatch)$/;

interface SdkError extends Partial<AggregateError> {
  readonly code?: string;
  /** The SDK adds it to whatever a request ends with. */
  readonly $metadata?: unknown;
}

/** One line with a remedy, if the error says that AWS cannot be called at all. Otherwise the error. */
export function explainAccessError(thrown: unknown): unknown {
  const error: SdkError = thrown instanceof Error ? thrown : {};
  const { name = '', code = '' } = error;
  // A refused connection is an AggregateError with no message of its own.
  const [said = ''] = messageOf(error.errors?.[0] ?? thrown).split('\n');
  const reason = said.replace(/\.$/, '');
  const wrongCall = (problem: string, suggestion: string): Error =>
    new PipelineConfigurationError(problem, { suggestion, cause: thrown });
  const failure = (problem: string, suggestion: string): Error =>
    new PipelineExecutionError(problem, { suggestion, cause: thrown });

  if (/^Region (is missing|not accepted)/.test(reason))
    return wrongCall(`${reason}.`, 'Set AWS_PROFILE and AWS_REGION as for cdk deploy.');
  if (name === 'CredentialsProviderError' || name === 'TokenProviderError')
    return wrongCall(
      `${reason}.`,
      'Set AWS_PROFILE and AWS_REGION as for cdk deploy, or sign in again with aws sso login.',
    );
  if (!error.$metadata) return thrown;
  if (EXPIRED.test(name))
    return failure('The AWS credentials have expired.', 'Renew them, as with aws sso login.');
  if (REJECTED.test(name))
    return failure(
      `AWS rejected the credentials: ${reason}.`,
      'Check AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.',
    );
  if (name.startsWith('AccessDenied'))
    return failure(`AWS denied access: ${reason}.`, 'Check AWS_PROFILE and its permissions.');
  if (UNREACHABLE.test(code) || UNREACHABLE.test(name))
    return failure(
      `AWS cannot be reached: ${reason}.`,
      'Check the network, AWS_REGION and any AWS_ENDPOINT_URL.',
    );
  return thrown;
}
