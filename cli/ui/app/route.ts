// Each view has its own address. It is in the fragment, so that it also works in a saved file.

import { useEffect, useLayoutEffect, useState } from 'preact/hooks';

export interface Route {
  readonly view: string;
  /** The table or the run. */
  readonly name: string;
  readonly query: URLSearchParams;
}

export const nodeHref = (key: string): string => `#/tables/${key}`;
export const runHref = (runId: string): string => `#/runs/${encodeURIComponent(runId)}`;

function currentRoute(): Route {
  const [, view = '', name = '', query] =
    /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  // This decodes the name, and unlike decodeURIComponent does not throw on a stray "%".
  return {
    view,
    name: new URLSearchParams(`n=${name}`).get('n') ?? '',
    query: new URLSearchParams(query),
  };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = (): void => setRoute(currentRoute());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return route;
}

/** Changes the view's own settings in the address, with no new step for the Back button. */
export function setQuery(changes: Record<string, string | undefined>): void {
  const { view, query } = currentRoute();
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  history.replaceState(history.state, '', `#/${view}${query.size > 0 ? `?${query}` : ''}`);
  dispatchEvent(new HashChangeEvent('hashchange'));
}

const SCROLL_SETTLES_MS = 100;
let scrollTimer: ReturnType<typeof setTimeout> | undefined;
history.scrollRestoration = 'manual';
addEventListener('scroll', () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(() => history.replaceState({ scrollY }, ''), SCROLL_SETTLES_MS);
});

/** Once a view has its content, this puts the reader at its top, or where they had left it. */
export function useArrival(title: string): void {
  useLayoutEffect(() => {
    document.title = `${title} · steplake`;
  }, [title]);
  useLayoutEffect(() => {
    document.querySelector('main')?.focus({ preventScroll: true });
    scrollTo(0, (history.state as { scrollY?: number } | null)?.scrollY ?? 0);
  }, []);
}
