import type { VNode } from 'preact';
import type { PageNode } from '../../../../ops/page/model.ts';
import { groupBy } from '../../../../pipeline/group-by.ts';
import type { NodeKey } from '../../../../pipeline/names.ts';
import { SHAPES } from '../parts/badge.tsx';
import type { Box, Edge, Layout } from './layout.ts';
import type { Relatives } from './relatives.ts';

/** An input that feeds more than this, or a node that reads more, has its edges drawn faintly. */
const MANY_EDGES = 12;
/** An edge that rises or falls by more than this cannot be followed by eye, and is faint too. */
const LONG_RISE = 500;

interface Props {
  readonly nodes: readonly PageNode[];
  readonly layout: Layout;
  readonly chosen?: Relatives & { readonly key: NodeKey };
  /** Absent when there is no search. */
  readonly found?: ReadonlySet<NodeKey>;
  readonly onChoose: (key: NodeKey) => void;
  readonly onFocus: (key: NodeKey) => void;
}

export function Drawing({ nodes, layout, chosen, found, onChoose, onFocus }: Props): VNode {
  const upstream = new Set(chosen && [chosen.key, ...chosen.upstream]);
  const downstream = new Set(chosen && [chosen.key, ...chosen.downstream]);
  const roleOf = (key: NodeKey): string => {
    if (key === chosen?.key) return 'chosen';
    if (upstream.has(key)) return 'upstream';
    if (downstream.has(key)) return 'downstream';
    return (chosen || found) && !found?.has(key) ? 'apart' : '';
  };
  const fansOut = groupBy(layout.edges, ({ from }) => from);
  const fansIn = groupBy(layout.edges, ({ to }) => to);
  const classOf = ({ from, to }: Edge): string => {
    if (upstream.has(to) || downstream.has(from)) return 'lit';
    const isOfHub =
      (fansOut.get(from)?.length ?? 0) > MANY_EDGES || (fansIn.get(to)?.length ?? 0) > MANY_EDGES;
    const rise = Math.abs((layout.boxes.get(from)?.y ?? 0) - (layout.boxes.get(to)?.y ?? 0));
    return chosen || isOfHub || rise > LONG_RISE ? 'faint' : '';
  };

  return (
    <g class="scene">
      {layout.edges.map((edge) => (
        <path key={`${edge.from} ${edge.to}`} class={`edge ${classOf(edge)}`} d={edge.path} />
      ))}
      {nodes.map(({ key, kind, status }) => {
        const { x, y, width, height } = layout.boxes.get(key) as Box;
        const role = roleOf(key);
        return (
          // biome-ignore lint/a11y/useSemanticElements: SVG has no button element.
          <g
            key={key}
            class={`node ${status.tone} ${role} ${kind === 'view' ? 'view' : ''} ${found?.has(key) ? 'found' : ''}`}
            transform={`translate(${x} ${y})`}
            role="button"
            tabindex={0}
            aria-pressed={role === 'chosen'}
            onClick={() => onChoose(key)}
            onKeyDown={(event) => {
              if (event.key !== 'Enter' && event.key !== ' ') return;
              event.preventDefault();
              onChoose(key);
            }}
            onKeyUp={(event) => event.key === 'Tab' && onFocus(key)}
          >
            <rect width={width} height={height} rx={7} />
            <text x={12} y={18} class="title">
              {key}
            </text>
            <path class="mark" d={SHAPES[status.tone]} transform="translate(11 25) scale(.75)" />
            <text x={27} y={35}>
              {status.text}
            </text>
          </g>
        );
      })}
    </g>
  );
}
