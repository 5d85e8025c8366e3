import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { messageOf } from '../../pipeline/error-record.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { contentPolicy } from './document.ts';

export const LOOPBACK = '127.0.0.1';

export interface Site {
  document(runId: string | undefined): Promise<string>;
  json(path: string): Promise<string>;
}

type Answer = readonly [status: number, type: string, body: string];

export async function servePage(port: number, site: Site): Promise<Server> {
  const policy = `${contentPolicy({ served: true })}; frame-ancestors 'none'`;
  const server = createServer(async (request, response) => {
    const [status, type, body] = await answer(request, site).catch(refusal);
    response.writeHead(status, {
      'Content-Type': `${type}; charset=utf-8`,
      'Content-Security-Policy': policy,
      'Cross-Origin-Resource-Policy': 'same-origin',
      'X-Content-Type-Options': 'nosniff',
      'Cache-Control': 'no-store',
      Allow: 'GET, HEAD',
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

async function answer({ method, url = '', headers }: IncomingMessage, site: Site): Promise<Answer> {
  // This guards against DNS rebinding: another site could point its own name at this address, and
  // then read the page.
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(headers.host ?? ''))
    return [403, 'text/plain', `Open the page at ${LOOPBACK}.`];
  if (method !== 'GET' && method !== 'HEAD') return [405, 'text/plain', 'The page is read-only.'];
  const { pathname, searchParams } = new URL(url, `http://${LOOPBACK}`);
  if (pathname === '/')
    return [200, 'text/html', await site.document(searchParams.get('run') || undefined)];
  if (pathname === '/data')
    return [200, 'application/json', await site.json(searchParams.get('path') ?? '')];
  return [404, 'text/plain', 'The page is at /.'];
}

function refusal(error: unknown): Answer {
  return [error instanceof PipelineConfigurationError ? 404 : 500, 'text/plain', messageOf(error)];
}
