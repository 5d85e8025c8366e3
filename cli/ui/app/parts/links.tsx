import type { VNode } from 'preact';
import { keyOfTable } from '../../../../pipeline/names.ts';
import { nodeHref, runHref } from '../route.ts';

const SHOWN_AT_FIRST = 6;

export function NodeLink({ to }: { to: string }): VNode {
  return <a href={nodeHref(to)}>{to}</a>;
}

export function RunLink({ to }: { to: string }): VNode {
  return <a href={runHref(to)}>{to}</a>;
}

/** `to` is `layer.table.column`. */
export function ColumnLink({ to }: { to: string }): VNode {
  return <a href={nodeHref(keyOfTable(to.split('.', 2).join('.')))}>{to}</a>;
}

/** A long list shows its start, and the rest on request. */
export function LinkList({
  names,
  link: Link = NodeLink,
}: {
  names: readonly string[];
  link?: (props: { to: string }) => VNode;
}): VNode | null {
  if (names.length === 0) return null;
  const list = (some: readonly string[]): VNode => (
    <ul class="links">
      {some.map((name) => (
        <li key={name}>
          <Link to={name} />
        </li>
      ))}
    </ul>
  );
  const rest = names.length > SHOWN_AT_FIRST + 1 ? names.slice(SHOWN_AT_FIRST) : [];
  return (
    <div>
      {list(names.slice(0, names.length - rest.length))}
      {rest.length > 0 && (
        <details>
          <summary>{rest.length} more</summary>
          {list(rest)}
        </details>
      )}
    </div>
  );
}
