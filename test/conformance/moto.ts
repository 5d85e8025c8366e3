import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { PYTHON } from './python.ts';

export async function startMoto({ lambdaPort = 0, interpreter = true } = {}) {
  const script = new URL('moto_server.py', import.meta.url).pathname;
  const server = spawn(PYTHON, [script, ...(interpreter ? [] : ['--no-interpreter'])], {
    env: { ...process.env, MOTO_PORT: String(lambdaPort) },
    stdio: ['pipe', 'pipe', 'pipe'],
  });
  let errors = '';
  server.stderr.on('data', (chunk) => (errors += chunk));
  const exited = once(server, 'exit').then(() =>
    Promise.reject(new Error(`moto did not start:\n${errors}`)),
  );
  const [port] = await Promise.race([once(server.stdout, 'data'), exited]);
  server.stdout.resume();
  return {
    endpoint: `http://127.0.0.1:${Number(port)}`,
    stop: () => server.kill('SIGKILL'),
    errors: () => errors,
  };
}

/** The environment of a process whose every AWS call goes to one endpoint. */
export function awsEnvironment(endpoint: string, accessKeyId = 'test') {
  return {
    PATH: process.env.PATH,
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_REGION: 'us-east-1',
    AWS_EC2_METADATA_DISABLED: 'true',
    // moto gives a multipart object a checksum that the SDK rejects.
    AWS_RESPONSE_CHECKSUM_VALIDATION: 'WHEN_REQUIRED',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
    CDK_S3_FORCE_PATH_STYLE: '1',
  };
}
