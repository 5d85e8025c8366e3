import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { buffer } from 'node:stream/consumers';

const PLACE = 'us-east-1:123456789012';

/** One endpoint for every service. It notes the IAM action and resources of each call, by caller. */
export class Gateway {
  readonly calls = [];
  private readonly server = createServer(async (request, response) => {
    const [, caller, service] = /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)/.exec(
      request.headers.authorization,
    );
    const body = await buffer(request);
    const call = {
      caller,
      body: service === 's3' ? '' : String(body),
      ...authorizationOf(service, request, body),
      replyBytes: 0,
    };
    this.calls.push(call);
    const { 'transfer-encoding': _chunked, expect: _expect, ...headers } = request.headers;
    const options = {
      method: request.method,
      headers: { ...headers, 'content-length': body.length },
    };
    forward((this.routes[service] ?? this.routes.other) + request.url, options, (reply) => {
      call.replyBytes = Number(reply.headers['content-length'] ?? 0);
      reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    })
      .on('error', () => response.destroy())
      .end(body);
  });

  constructor(private readonly routes: Record<string, string>) {}

  async listen() {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${this.server.address().port}`;
  }

  close() {
    this.server.close();
    this.server.closeAllConnections();
  }
}

function authorizationOf(service: string, request, body: Buffer) {
  if (service === 's3') return s3Authorization(request, body);
  const target = request.headers['x-amz-target'];
  const input = target
    ? JSON.parse(String(body))
    : Object.fromEntries(new URLSearchParams(String(body)));
  const action = `${service}:${target?.split('.').at(-1) ?? input.Action}`;
  const glue = (path: string) => `arn:aws:glue:${PLACE}:${path}`;
  const resources = {
    dynamodb: () => [`arn:aws:dynamodb:${PLACE}:table/${input.TableName}`],
    states: () => [input.executionArn ?? input.stateMachineArn],
    sqs: () => [`arn:aws:sqs:${PLACE}:${input.QueueUrl?.split('/').at(-1)}`],
    sns: () => [input.TopicArn],
    events: () => input.Entries?.map((entry) => entry.EventBusName),
    glue: () =>
      [
        'catalog',
        `database/${input.DatabaseName}`,
        `table/${input.DatabaseName}/${input.TableInput?.Name ?? input.Name ?? '*'}`,
      ].map(glue),
    ssm: () => [`arn:aws:ssm:${PLACE}:parameter${input.Path}`],
    secretsmanager: () => [input.SecretId],
    logs: () => [`arn:aws:logs:${PLACE}:log-group:${input.logGroupName}:*`],
  }[service]();
  return { action, resources };
}

function s3Authorization({ method, url }, body: Buffer) {
  const { pathname, searchParams } = new URL(url, 'http://127.0.0.1');
  const path = `arn:aws:s3:::${decodeURIComponent(pathname).replace(/^\/|\/$/g, '')}`;
  if (searchParams.has('list-type')) return { action: 's3:ListBucket', resources: [path] };
  if (searchParams.has('delete')) {
    return {
      action: 's3:DeleteObject',
      resources: [...String(body).matchAll(/<Key>(.*?)<\/Key>/g)].map(
        ([, key]) => `${path}/${key}`,
      ),
    };
  }
  const removal = searchParams.has('uploadId') ? 'AbortMultipartUpload' : 'DeleteObject';
  const name = {
    GET: 'GetObject',
    HEAD: 'GetObject',
    PUT: 'PutObject',
    POST: 'PutObject',
    DELETE: removal,
  }[method];
  return { action: `s3:${name}`, resources: [path] };
}
