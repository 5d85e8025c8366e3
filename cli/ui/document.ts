import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { packageFile } from '../../pipeline/package-file.ts';

const [SCRIPT, STYLES] = ['js', 'css'].map((extension) =>
  readFileSync(packageFile(`dist/cli/ui/app.bundle.${extension}`), 'utf8'),
) as [string, string];

/** Only a file that begins like this is ever replaced by `--out`. */
export const PAGE_START =
  '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<meta http-equiv="Content-Security-Policy"';

const hashOf = (text: string): string =>
  `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

/** The page may run its own script alone, and ask only its own server. A saved one may ask nobody. */
export function contentPolicy({ served }: { served: boolean }): string {
  return [
    "default-src 'none'",
    "base-uri 'none'",
    "form-action 'none'",
    `script-src ${hashOf(SCRIPT)}`,
    `style-src ${hashOf(STYLES)}`,
    'img-src data:',
    ...(served ? ["connect-src 'self'"] : []),
  ].join('; ');
}

export interface DocumentOptions {
  /** The run to open at. */
  readonly run?: string;
  /** How often a served page asks again. */
  readonly refreshMs?: number;
  /** The resources of a saved page, as JSON. */
  readonly saved?: string;
}

export function renderDocument({ run, refreshMs, saved }: DocumentOptions): string {
  const settings = `{"settings":${JSON.stringify({ run, refreshMs })},"saved":${saved ?? 'null'}}`;
  // JSON has "<" only inside strings, and without it no text can end the element.
  const data = settings.replaceAll('<', '\\u003c');
  return `${PAGE_START} content="${contentPolicy({ served: saved === undefined })}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>steplake</title>
<style>${STYLES}</style>
</head>
<body>
<noscript>This page needs JavaScript. It loads nothing from the network.</noscript>
<div id="app"></div>
<script type="application/json" id="data">${data}</script>
<script>${SCRIPT}</script>
</body>
</html>
`;
}
