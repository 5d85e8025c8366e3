import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Attention, Status } from '../../../../ops/page/model.ts';
import { runHref } from '../route.ts';
import { Badge } from './badge.tsx';
import { ErrorText } from './error-text.tsx';
import { Section } from './layout.tsx';
import { LinkList } from './links.tsx';

const LEVELS: Record<Attention['level'], Status> = {
  error: { tone: 'bad', text: 'error' },
  warning: { tone: 'warning', text: 'warning' },
  note: { tone: 'neutral', text: 'note' },
};

const COPIED_FOR_MS = 1500;

/** `here` is the node or the view that shows the list, which needs no link to itself. */
export function AttentionList({
  items,
  here,
}: {
  items: readonly Attention[];
  here?: string;
}): VNode {
  const groups = {
    'Needs attention': items.filter(({ level }) => level !== 'note'),
    Notes: items.filter(({ level }) => level === 'note'),
  };
  return (
    <>
      {Object.entries(groups).map(
        ([title, group]) =>
          group.length > 0 && (
            <Section key={title} title={title}>
              <ul class="attention">
                {group.map((item) => (
                  <Item key={`${item.title} ${item.runId} ${item.nodes}`} item={item} here={here} />
                ))}
              </ul>
            </Section>
          ),
      )}
    </>
  );
}

function Item({ item, here }: { item: Attention; here?: string }): VNode {
  const { level, title, details, error, steps, nodes = [], runId, view } = item;
  return (
    <li class={LEVELS[level].tone}>
      <h3>
        <Badge status={LEVELS[level]} /> {title}
      </h3>
      {details.map((detail) => (
        <p key={detail} class="text">
          {detail}
        </p>
      ))}
      {error && <ErrorText error={error} />}
      {steps.map(({ why, command }) => (
        <p key={why} class="step">
          <span>{command ? `${why}:` : why}</span> {command && <Command text={command} />}
        </p>
      ))}
      <div class="see">
        <LinkList names={nodes.filter((key) => key !== here)} />
        {runId && <a href={runHref(runId)}>Run {runId}</a>}
        {view && view !== here && <a href={`#/${view}`}>See the {view}</a>}
      </div>
    </li>
  );
}

export function Command({ text }: { text: string }): VNode {
  const [label, setLabel] = useState('Copy');
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(text);
      setLabel('Copied');
    } catch {
      setLabel('Cannot copy');
    }
    setTimeout(() => setLabel('Copy'), COPIED_FOR_MS);
  };
  return (
    <span class="command">
      <code>{text}</code>
      <button type="button" onClick={copy} aria-label={`${label}: ${text}`}>
        {label}
      </button>
    </span>
  );
}
