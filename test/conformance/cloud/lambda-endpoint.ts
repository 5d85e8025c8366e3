import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';

const RUNTIME = new URL('lambda-runtime.mjs', import.meta.url).pathname;

/** Lambda's Invoke API, in front of the synthesized assets. */
export class LambdaEndpoint {
  /** By name: `{ folder, handler, env, timeoutMs }`. */
  readonly functions = new Map();
  /** The JSON lines that the functions printed. */
  readonly logs = [];
  /** Every event and every answer. */
  readonly payloads = [];
  private readonly warm = new Map();
  private readonly started = [];
  private readonly server = createServer(async (request, response) => {
    const name = decodeURIComponent(request.url.split('/')[3]).split(':').at(-1);
    const { result, error } = await this.invoke(name, await json(request));
    response.writeHead(200, {
      'x-amzn-RequestId': randomUUID(),
      'X-Amz-Executed-Version': '$LATEST',
      ...(error && { 'X-Amz-Function-Error': 'Unhandled' }),
    });
    response.end(JSON.stringify(error ?? result));
  });

  async listen(port: number) {
    await once(this.server.listen(port, '127.0.0.1'), 'listening');
    return this.server.address().port;
  }

  async invoke(name: string, event: unknown) {
    const { timeoutMs } = this.functions.get(name);
    const idle = this.warm.get(name) ?? [];
    this.warm.set(name, idle);
    const runtime = idle.pop() ?? this.coldStart(name);
    runtime.send({ event, timeoutMs });
    const answered = new AbortController();
    const crashed = {
      error: {
        errorType: 'Runtime.ExitError',
        errorMessage: 'Runtime exited without providing a reason',
      },
    };
    const answer = await Promise.race([
      once(runtime, 'message', answered).then(([message]) => message),
      once(runtime, 'exit', answered).then(() => crashed),
    ]);
    answered.abort();
    this.payloads.push(event, answer);
    if (answer !== crashed) idle.push(runtime);
    return answer;
  }

  /** As after a deployment, the next calls start new environments. */
  recycle() {
    for (const runtime of this.started.splice(0)) runtime.kill('SIGKILL');
    this.warm.clear();
  }

  close() {
    this.recycle();
    this.server.close();
  }

  private coldStart(name: string) {
    const { folder, handler, env } = this.functions.get(name);
    const runtime = fork(RUNTIME, [handler], {
      cwd: folder,
      env,
      execArgv: [],
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    });
    for (const input of [runtime.stdout, runtime.stderr]) {
      createInterface({ input }).on('line', (line) =>
        this.logs.push(line.startsWith('{') ? JSON.parse(line) : { message: line }),
      );
    }
    this.started.push(runtime);
    return runtime;
  }
}
