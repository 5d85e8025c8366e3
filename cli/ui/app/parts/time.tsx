import { createContext, type VNode } from 'preact';
import { useContext } from 'preact/hooks';
import { count } from '../../../../pipeline/text.ts';
import { formatTime } from '../../../display/format.ts';

/** When the page's data was read. Ages count from it, so that a saved page stays true. */
export const Now = createContext(0);

const UNITS = [
  ['day', 86_400],
  ['hour', 3600],
  ['minute', 60],
] as const;

export function momentText(at: string | number): string {
  return `${formatTime(new Date(at).toISOString())} UTC`;
}

export function Moment({ at }: { at: string }): VNode {
  return <time dateTime={at}>{momentText(at)}</time>;
}

export function Age({ at }: { at: string }): VNode {
  const seconds = (useContext(Now) - Date.parse(at)) / 1000;
  const [unit, length] = UNITS.find(([, span]) => seconds >= 2 * span) ?? ['minute', 60];
  return (
    <time dateTime={at} title={momentText(at)}>
      {seconds < 60 ? 'less than a minute' : count(Math.floor(seconds / length), unit)} ago
    </time>
  );
}
