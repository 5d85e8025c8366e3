// Where the page gets its data: from its server, again and again, or from the saved file itself.

import { useEffect, useState } from 'preact/hooks';
import type { Resources } from '../../../ops/page/model.ts';

interface Embedded {
  readonly settings: { readonly run?: string; readonly refreshMs?: number };
  readonly saved: Record<string, unknown> | null;
}

export interface Loaded<Value> {
  /** The latest answer, which stays when a later question fails. */
  readonly value?: Value;
  readonly problem?: string;
}

const embedded = JSON.parse(document.getElementById('data')?.textContent ?? '') as Embedded;
export const { settings } = embedded;
export const isSaved = embedded.saved !== null;

const ANSWER_WITHIN_MS = 60_000;
const known = new Map<string, Loaded<unknown> & { readonly json?: string }>(
  Object.entries(embedded.saved ?? {}).map(([path, value]) => [path, { value }]),
);

export function useResource<Path extends keyof Resources>(path: Path): Loaded<Resources[Path]> {
  const [, setAnswers] = useState(0);
  useEffect(() => {
    if (isSaved) return;
    const left = new AbortController();
    const { signal } = left;
    const follow = async (): Promise<void> => {
      while (!signal.aborted) {
        await ask(path);
        setAnswers((answers) => answers + 1);
        await nextTurn();
      }
    };
    void follow();
    return () => left.abort();
  }, [path]);
  const missing = isSaved ? { problem: 'This saved page does not include it.' } : {};
  return (known.get(path) ?? missing) as Loaded<Resources[Path]>;
}

async function ask(path: string): Promise<void> {
  const before = known.get(path);
  try {
    const response = await fetch(`/data?${new URLSearchParams({ path })}`, {
      signal: AbortSignal.timeout(ANSWER_WITHIN_MS),
    });
    const json = await response.text();
    if (!response.ok) known.set(path, { ...before, problem: json });
    // An equal answer keeps its identity, so that no chart is drawn again.
    else known.set(path, { json, value: json === before?.json ? before.value : JSON.parse(json) });
  } catch {
    known.set(path, { ...before, problem: 'The command that serves this page does not answer.' });
  }
}

/** A hidden tab asks nothing until it is shown again. */
async function nextTurn(): Promise<void> {
  await new Promise((resolve) => setTimeout(resolve, settings.refreshMs));
  if (!document.hidden) return;
  await new Promise((resolve) =>
    document.addEventListener('visibilitychange', resolve, { once: true }),
  );
}
