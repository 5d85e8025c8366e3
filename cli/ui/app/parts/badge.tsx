import type { VNode } from 'preact';
import type { Status, Tone } from '../../../../ops/page/model.ts';

/** Each tone has a shape of its own, on a grid of 16. */
export const SHAPES: Record<Tone, string> = {
  good: 'M3 8.5l3.5 3.5L13 4.5',
  bad: 'M4 4l8 8M12 4l-8 8',
  warning: 'M8 2.2L14.5 13.5H1.5zM8 6.8v2.4M8 11.4v.1',
  busy: 'M13.5 8a5.5 5.5 0 1 1-2-4.2M12 1.5v2.8H9.2',
  neutral: 'M4 8h8',
};

export function Icon({ tone }: { tone: Tone }): VNode {
  return (
    <svg class={`icon ${tone}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={SHAPES[tone]} />
    </svg>
  );
}

export function Badge({ status: { tone, text } }: { status: Status }): VNode {
  return (
    <span class={`badge ${tone}`}>
      <Icon tone={tone} />
      {text}
    </span>
  );
}
