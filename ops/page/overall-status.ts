import { count } from '../../pipeline/text.ts';
import type { Attention, RunLine, Status } from './model.ts';

/** The one status at the top of the page. It is good only when nothing asks for attention. */
export function overallStatus(attention: readonly Attention[], runs: readonly RunLine[]): Status {
  const at = (level: Attention['level']): number =>
    attention.filter((item) => item.level === level).length;
  const isRunning = runs.some(({ status }) => status.tone === 'busy');
  const during = isRunning ? ', and a run is under way' : '';
  if (at('error') > 0)
    return {
      tone: 'bad',
      text: `${count(at('error'), 'problem needs', 'problems need')} fixing${during}`,
    };
  if (at('warning') > 0)
    return {
      tone: 'warning',
      text: `${count(at('warning'), 'thing needs', 'things need')} a look${during}`,
    };
  if (isRunning) return { tone: 'busy', text: 'A run is under way' };
  if (runs.length === 0) return { tone: 'neutral', text: 'The pipeline has not run yet' };
  return { tone: 'good', text: 'Nothing has failed or fallen behind' };
}
