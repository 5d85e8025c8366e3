import { type PlotOptions, plot } from '@observablehq/plot';
import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

const PIXELS_PER_TICK = 130;
const LABEL_WIDTH = 80;
const MARGINS = { marginLeft: 58, marginRight: 34, marginBottom: 38, marginTop: 12 };
const LEAST_WIDTH = 200;
const MINUTE_MS = 60_000;

interface Props {
  /** What it shows, for people who cannot see it. */
  readonly label: string;
  /** The span of its time axis, in milliseconds. */
  readonly span: readonly [number, number];
  /** The chart is drawn again when this changes. */
  readonly data: unknown;
  readonly options: () => PlotOptions;
}

/** A chart over a dated axis in UTC, as wide as its place. */
export function TimeChart({ label, span: [from, to], data, options }: Props): VNode {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const place = box.current as HTMLDivElement;
    const draw = (): void => {
      const width = Math.max(LEAST_WIDTH, place.clientWidth);
      const timeLength = to - from < 10 * MINUTE_MS ? 8 : 5;
      const pixelsPerMs = (width - MARGINS.marginLeft - MARGINS.marginRight) / (to - from);
      // The number of ticks is only a hint, so there can be more than have room for a date.
      const tickFormat = (
        time: Date,
        index: number,
        [first, second]: readonly Date[] = [],
      ): string => {
        const apart = first && second ? (second.getTime() - first.getTime()) * pixelsPerMs : width;
        if (index % Math.ceil(LABEL_WIDTH / apart) !== 0) return '';
        return `${time.toISOString().slice(11, 11 + timeLength)}\n${time.toISOString().slice(0, 10)}`;
      };
      const chart = plot({
        width,
        ...MARGINS,
        x: {
          type: 'utc',
          domain: [from, to],
          ticks: Math.max(2, width / PIXELS_PER_TICK),
          tickFormat,
          label: null,
        },
        ...options(),
      });
      // The page's policy allows no other styles than its own, which cover these.
      chart.querySelector('style')?.remove();
      chart.setAttribute('aria-hidden', 'true');
      place.replaceChildren(chart);
    };
    draw();
    addEventListener('resize', draw);
    return () => removeEventListener('resize', draw);
  }, [data, from, to]);
  return <div ref={box} class="chart" role="img" aria-label={label} />;
}
