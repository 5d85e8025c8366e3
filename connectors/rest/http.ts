// One request, with its redirects, and what its failure means for a retry.

import { messageOf, toErrorRecord, truncate } from '../../pipeline/error-record.ts';
import { PermanentError, PipelineExecutionError } from '../../pipeline/errors.ts';
import { RetryAfterError } from '../../pipeline/retry-after.ts';
import { parseExactly } from './json.ts';
import { placeOf } from './page-request.ts';
import { urlProblem } from './schema.ts';

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
const SEE_OTHER = 303;
const MAX_ANSWER_MIB = 128;

// By Node's message. No retry mends these.
const TLS_REMEDIES: readonly (readonly [reason: RegExp, remedy: string])[] = [
  [/altnames/, 'Use a host name that the certificate has.'],
  [
    /certificate (has expired|is not yet valid)/,
    "Tell the API's owner, or check this machine's clock.",
  ],
  [/certificate/i, 'To trust a private authority, set NODE_EXTRA_CA_CERTS to its certificate.'],
  [/wrong version number/, 'That port does not speak HTTPS, so check the scheme and the port.'],
];

export interface HttpRequest {
  readonly url: URL;
  readonly body?: { readonly type: string; readonly text: string };
  /** The only origin that gets the body. */
  readonly origin: string;
  /** Gives the URL and the headers to send. It is asked again after each redirect. */
  prepare(url: URL): Promise<{ url: URL; headers: Readonly<Record<string, string>> }>;
  readonly signal: AbortSignal;
  readonly timeoutSeconds: number;
}

export interface HttpAnswer {
  /** Where the redirects ended. */
  readonly url: URL;
  readonly status: number;
  readonly headers: Headers;
  readonly bytes: Uint8Array;
}

/** Follows redirects itself, because `fetch` would pass an API key's header on to any origin. */
export async function send(request: HttpRequest): Promise<HttpAnswer> {
  let { url, body } = request;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    if (body && url.origin !== request.origin) {
      throw new PermanentError(
        `${request.origin} passed a POST on to ${url.origin}, and a body goes only to the origin that you named.`,
        { suggestion: 'If you trust that origin, name it in the URL.' },
      );
    }
    const answer = await sendOnce({ ...request, url, body });
    const location = answer.headers.get('location');
    if (!REDIRECTS.includes(answer.status) || location === null) return answer;
    url = resolveLink(location, url);
    if (answer.status === SEE_OTHER) body = undefined;
  }
  throw new PermanentError(`${placeOf(request.url)} redirects more than ${MAX_REDIRECTS} times.`, {
    suggestion: 'Check the URL and the credentials.',
  });
}

export function resolveLink(link: string, base: URL): URL {
  const url = URL.canParse(link, base.href) ? new URL(link, base) : undefined;
  if (url) Object.assign(url, { username: '', password: '', hash: '' });
  if (url && !urlProblem(url.href)) return url;
  throw new PermanentError(
    `${placeOf(base)} points to ${truncate(link, 100)}, which is not an HTTP address.`,
    { suggestion: "If that is a token, use paginate: { type: 'cursor', path, param }." },
  );
}

async function sendOnce(request: HttpRequest): Promise<HttpAnswer> {
  const { url, body, signal, timeoutSeconds } = request;
  const prepared = await request.prepare(url);
  const headers = headersOf({
    accept: 'application/json',
    'user-agent': 'steplake',
    ...(body && { 'content-type': body.type }),
    ...prepared.headers,
  });
  signal.throwIfAborted();
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  const timer = setTimeout(abort, timeoutSeconds * 1000);
  signal.addEventListener('abort', abort);
  try {
    const response = await fetch(prepared.url, {
      method: body ? 'POST' : 'GET',
      body: body?.text,
      headers,
      redirect: 'manual',
      signal: controller.signal,
    });
    const bytes = await bytesOf(response, url);
    return { url, status: response.status, headers: response.headers, bytes };
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof PermanentError) throw error;
    if (!controller.signal.aborted) throw connectionFailure(url, error);
    throw new PipelineExecutionError(`${placeOf(url)} did not answer within ${timeoutSeconds} s.`, {
      suggestion: 'Ask for smaller pages, or raise requestTimeoutSeconds.',
    });
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', abort);
  }
}

/** It counts what has been unpacked, since a small gzip can hold any amount. */
async function bytesOf({ body }: Response, url: URL): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    if (size > MAX_ANSWER_MIB * 2 ** 20) {
      throw new PermanentError(`${placeOf(url)} answered with more than ${MAX_ANSWER_MIB} MiB.`, {
        suggestion: 'Ask for smaller pages, or land the answer as a file.',
      });
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** A later name replaces an earlier one, whatever its case. */
function headersOf(values: Readonly<Record<string, string>>): Headers {
  const headers = new Headers();
  for (const [name, value] of Object.entries(values)) {
    try {
      headers.set(name, value);
    } catch {
      // The original error quotes the value.
      throw new PermanentError(`The header ${name} has a character that HTTP cannot carry.`, {
        suggestion: 'Look for a line break or a typographic quote in its value or its secret.',
      });
    }
  }
  return headers;
}

function connectionFailure(url: URL, error: unknown): Error {
  // `fetch` says only that it failed. The reason is its innermost cause.
  let record = toErrorRecord(error);
  while (record.cause) record = record.cause;
  // OpenSSL puts its reason between codes and the name of a source file.
  const reason = /:SSL routines:[^:]*:([^:]+)/.exec(record.message)?.[1] ?? record.message.trim();
  const problem = `The request to ${placeOf(url)} failed: ${reason}.`;
  const suggestion = TLS_REMEDIES.find(([pattern]) => pattern.test(reason))?.[1];
  return suggestion
    ? new PermanentError(problem, { suggestion })
    : new PipelineExecutionError(problem);
}

/** Throws unless the answer is a success. `remedy` is for a refusal that no retry can fix. */
export function requireSuccess(answer: HttpAnswer, remedy: string): void {
  const { url, status, headers } = answer;
  if (status >= 200 && status < 300) return;
  const said = excerptOf(answer);
  const problem = `${placeOf(url)} answered ${status}${said && ` (${said})`}.`;
  const retryAfter = headers.get('retry-after') ?? quotaReset(headers);
  // GitHub, among others, throttles with 403.
  const passes =
    [408, 425, 429].includes(status) ||
    (status >= 500 && status !== 501) ||
    (status === 403 && retryAfter !== undefined);
  if (passes) throw new RetryAfterError(problem, { retryAfter });
  throw new PermanentError(problem, { suggestion: remedy });
}

/** APIs give the reset as seconds from now, or as seconds or milliseconds since 1970. */
function quotaReset(headers: Headers): Date | number | undefined {
  const reset = Number(headers.get('x-ratelimit-reset'));
  if (headers.get('x-ratelimit-remaining') !== '0' || !reset) return undefined;
  if (reset < 1e9) return reset;
  return new Date(reset < 1e12 ? reset * 1000 : reset);
}

/** Gives `undefined` for 204 No Content. */
export function jsonOf(answer: HttpAnswer): unknown {
  if (answer.status === 204) return undefined;
  const type = answer.headers.get('content-type') ?? '';
  const charset = /charset="?([\w-]+)/i.exec(type)?.[1] ?? 'utf-8';
  try {
    return parseExactly(new TextDecoder(charset, { fatal: true }).decode(answer.bytes));
  } catch (error) {
    const said = excerptOf(answer);
    const place = placeOf(answer.url);
    // The parser has run out of stack, or the charset is unknown.
    if (error instanceof RangeError) {
      const flaw = /call stack/.test(error.message)
        ? 'JSON that is nested too deeply'
        : `the unknown charset ${charset}`;
      throw new PermanentError(`${place} answered with ${flaw}.`, {
        suggestion: 'Check the URL, or write an extract function for it.',
      });
    }
    // An answer that starts as JSON, or not at all, may have been cut short.
    if (/^([[{]|$)/.test(said))
      throw new PipelineExecutionError(`${place} answered with broken JSON: ${messageOf(error)}.`);
    throw new PermanentError(`${place} answered with ${type || 'text'} and not JSON (${said}).`, {
      suggestion:
        'Check the URL and the credentials. For another format, write an extract function.',
    });
  }
}

function excerptOf({ bytes }: HttpAnswer): string {
  // Secrets are removed first, while their spacing is as it was.
  const text = truncate(new TextDecoder().decode(bytes), 300);
  return text.replace(/[\s\p{Cc}]+/gu, ' ').trim();
}
