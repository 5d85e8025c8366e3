import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { PermanentError } from '../../pipeline/errors.ts';
import type { Dialect } from './session.ts';

export type TlsMode = 'disable' | 'prefer' | 'require' | 'verify-ca' | 'verify-full';

export interface Tls {
  readonly mode: TlsMode;
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
}

export interface Address {
  /** A name, an IP address, or the path of a Unix socket. */
  readonly host: string;
  readonly port: number;
  readonly user?: string;
  readonly password?: string;
  readonly database?: string;
  /** Postgres's own start-up options, such as `-c search_path=app`. */
  readonly options?: string;
  /** Lets MySQL's login without TLS trust the public key that the server sends. */
  readonly allowPublicKeyRetrieval: boolean;
  readonly tls: Tls;
}

// Postgres's words, MySQL's words, and those of the drivers' `ssl=`.
const TLS_MODES: Readonly<Record<string, TlsMode>> = {
  disable: 'disable',
  disabled: 'disable',
  false: 'disable',
  0: 'disable',
  allow: 'prefer',
  prefer: 'prefer',
  preferred: 'prefer',
  require: 'require',
  required: 'require',
  'no-verify': 'require',
  'verify-ca': 'verify-ca',
  'verify-full': 'verify-full',
  'verify-identity': 'verify-full',
  true: 'verify-full',
  1: 'verify-full',
};
const TLS_SETTINGS = ['ssl', 'sslmode', 'sslrootcert', 'sslca', 'sslcert', 'sslkey'];

/** Its errors never quote the URL. `subject` says where the URL came from, and `ca` is PEM text. */
export function parseAddress(
  text: string,
  dialect: Dialect,
  subject: string,
  ca?: string,
): Address {
  const refuse = (problem: string, suggestion: string): never => {
    throw new PermanentError(`${subject} ${problem}.`, { suggestion });
  };
  const url = URL.parse(text.trim());
  if (!url?.hostname || url.hash || !dialect.protocols.includes(url.protocol)) {
    return refuse(
      `is not a ${dialect.title} URL`,
      `Write it like ${dialect.protocols[0]}//user:password@host:${dialect.defaultPort}/database, and percent-encode any / ? # or @ in the password.`,
    );
  }
  const settings = new Map(
    [...url.searchParams].map(([name, value]) => [name.toLowerCase().replace(/[-_]/g, ''), value]),
  );
  const setting = (name: string, part: string = ''): string | undefined =>
    settings.get(name) ?? (decoded(part) || undefined);
  const port = Number(setting('port', url.port) ?? dialect.defaultPort);
  if (!Number.isInteger(port) || port < 1 || port > 65_535)
    refuse('has no valid port', 'Give a number from 1 to 65535.');
  return {
    host: setting('host', url.hostname.replace(/^\[|\]$/g, '')) as string,
    port,
    user: setting('user', url.username),
    password: setting('password', url.password),
    database: setting('dbname', url.pathname.slice(1)),
    options: setting('options'),
    allowPublicKeyRetrieval: setting('allowpublickeyretrieval') === 'true',
    tls: tlsOf(settings, ca, refuse),
  };
}

function tlsOf(
  settings: ReadonlyMap<string, string>,
  givenCa: string | undefined,
  refuse: (problem: string, suggestion: string) => never,
): Tls {
  const remedy = 'Set sslmode to disable, prefer, require, verify-ca or verify-full.';
  // To pass over a misspelt setting would leave the server unverified in silence.
  for (const name of settings.keys())
    if (/^(ssl|tls|usessl|requiressl|verify)/.test(name) && !TLS_SETTINGS.includes(name))
      refuse(`has the unknown setting ${name}`, remedy);

  const file = (name: string): string | undefined => {
    const path = settings.get(name);
    try {
      return path && path !== 'system' ? readFileSync(path, 'utf8') : undefined;
    } catch {
      return refuse(
        `has ${name}=${path}, which cannot be read`,
        'Fix the path. For a deployed pipeline, also list the file in bundling.files.',
      );
    }
  };
  const ca = givenCa ?? file('sslrootcert') ?? file('sslca');
  const namesCa = ca !== undefined || settings.has('sslrootcert');
  const word = (settings.get('sslmode') ?? settings.get('ssl') ?? 'prefer')
    .toLowerCase()
    .replace('_', '-');
  if (!Object.hasOwn(TLS_MODES, word)) refuse(`has the unknown TLS mode ${word}`, remedy);
  const mode = TLS_MODES[word] as TlsMode;
  if (namesCa && mode === 'disable')
    refuse('turns TLS off, but a CA is given', 'Drop one of the two.');
  // Node takes an empty CA for none, and would trust its own authorities in its place.
  if (ca !== undefined && !ca.includes('-----BEGIN'))
    refuse('is given a CA that is not PEM text', 'Give text that has -----BEGIN CERTIFICATE-----.');
  const [cert, key] = [file('sslcert'), file('sslkey')];
  try {
    // A driver would report this as a lost connection.
    if (cert || key) createSecureContext({ cert, key });
  } catch {
    refuse(
      'has an sslcert and an sslkey that cannot be used',
      'Name a certificate and its own key, both in PEM and with no passphrase.',
    );
  }
  return { mode: namesCa && mode !== 'verify-ca' ? 'verify-full' : mode, ca, cert, key };
}

/** A bare `%` in a password stands for itself. */
function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}
