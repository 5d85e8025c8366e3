// The secrets that this process has seen. Every error record and log line is cleared of them.

const MASK = '[redacted]';
// A part of a secret that is shorter than this would match ordinary text.
const SHORTEST_PART = 8;

const spellings = new Set<string>();
let pattern: RegExp | undefined;

/** From now on, `redact` removes this value, also in the forms that requests and errors give it. */
export function hideSecret(value: string): void {
  const parts = [...value.split('\n'), ...jsonValuesOf(value)]
    .map((part) => part.trim())
    .filter((part) => part.length >= SHORTEST_PART);
  for (const text of [value, value.trim(), ...parts].filter(Boolean)) {
    for (const spelling of spellingsOf(text)) spellings.add(spelling);
  }
  // The mask matches itself, so that redacting twice changes nothing.
  const longestFirst = [MASK, ...spellings].sort((a, b) => b.length - a.length);
  pattern = new RegExp(
    longestFirst.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|'),
    'g',
  );
}

export function redact(text: string): string {
  return pattern ? text.replace(pattern, MASK) : text;
}

function spellingsOf(text: string): string[] {
  const inUrl = encodeURIComponent(text.toWellFormed());
  const base64 = [0, 1, 2].map((offset) => base64Within(text, offset));
  return [
    text,
    JSON.stringify(text).slice(1, -1),
    text.replaceAll('\\', '\\\\'),
    inUrl,
    encodeURI(text.toWellFormed()),
    new URLSearchParams({ '': text }).toString().slice(1),
    ...base64.filter((encoded) => encoded.length >= SHORTEST_PART),
  ];
}

/** The characters that a text alone decides when it is encoded after others, as in Basic authentication. */
function base64Within(text: string, offset: number): string {
  const bytes = Buffer.concat([Buffer.alloc(offset), Buffer.from(text)]);
  return bytes
    .toString('base64')
    .slice(Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3));
}

/** Secrets Manager's console stores a secret as a JSON object, of which code then uses one value. */
function jsonValuesOf(secret: string): string[] {
  const values: string[] = [];
  try {
    JSON.parse(secret, (_key, value: unknown) => typeof value === 'string' && values.push(value));
  } catch {
    // It is plain text.
  }
  return values;
}
