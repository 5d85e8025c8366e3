import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { messageOf } from '../../pipeline/error-record.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { CONTENT_POLICY } from './page.ts';

export const LOOPBACK = '127.0.0.1';

type Render = (runId: string | undefined) => Promise<string>;

export async function servePage(port: number, render: Render): Promise<Server> {
  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request, render);
    response.writeHead(status, {
      'Content-Type': `text/${status === 200 ? 'html' : 'plain'}; charset=utf-8`,
      'Content-Security-Policy': `${CONTENT_POLICY}; frame-ancestors 'none'`,
      'X-Content-Type-Options': 'nosniff',
      'Cache-Control': 'no-store',
      Allow: 'GET, HEAD',
      // The browser reloads an error page, so it recovers from a passing failure.
      ...(status === 500 && { Refresh: '30' }),
    });
    response.end(body);
  });
  try {
    await once(server.listen(port, LOOPBACK), 'listening');
    return server;
  } catch (error) {
    throw new PipelineConfigurationError(
      `The page cannot be served on port ${port}: ${messageOf(error)}.`,
      { suggestion: 'Choose another with --port, or --port 0 for any that is free.' },
    );
  }
}

async function answer(
  { method, url = '', headers }: IncomingMessage,
  render: Render,
): Promise<[number, string]> {
  // This guards against DNS rebinding: another site could point its own name at this address, and
  // then read the page.
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(headers.host ?? ''))
    return [403, `Open the page at ${LOOPBACK}.`];
  if (method !== 'GET' && method !== 'HEAD') return [405, 'The page is read-only.'];
  const [path, query] = url.split('?');
  if (path !== '/') return [404, 'The only page is at /.'];
  try {
    return [200, await render(new URLSearchParams(query).get('run') || undefined)];
  } catch (error) {
    return [error instanceof PipelineConfigurationError ? 404 : 500, messageOf(error)];
  }
}
