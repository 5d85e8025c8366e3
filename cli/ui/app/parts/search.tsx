import type { VNode } from 'preact';
import type { PageNode } from '../../../../ops/page/model.ts';
import { tableName } from '../../../../pipeline/names.ts';
import { setQuery } from '../route.ts';

export function Search({ query }: { query: URLSearchParams }): VNode {
  return (
    <input
      type="search"
      aria-label="Search"
      placeholder="Search names, tags and statuses"
      value={query.get('q') ?? ''}
      onInput={({ currentTarget }) => setQuery({ q: currentTarget.value })}
    />
  );
}

/** The nodes that have every word of the search. */
export function matching(nodes: readonly PageNode[], query: URLSearchParams): PageNode[] {
  const words = (query.get('q') ?? '').toLowerCase().split(/\s+/);
  return nodes.filter(({ key, tags, description, status }) => {
    const text = [key, tableName(key), ...tags, description, status.text].join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  });
}
