import type { ErasureReport } from '../../pipeline/erasure-report.ts';
import type { Attention } from './model.ts';

/** An erasure can wait for a subscriber, or be cut short, while every run succeeds. */
export function erasuresAttention(reports: readonly ErasureReport[], flags: string): Attention[] {
  return reports
    .filter(({ status }) => status === 'pending')
    .map(({ request, subject, waitingFor }) => ({
      level: 'warning',
      title: `Request ${request} to erase ${subject} rows is not finished`,
      details: waitingFor.map(
        ({ node, reason }) => `It waits for ${node}, because ${reason.replace(/\.$/, '')}.`,
      ),
      steps: [{ why: 'To go on', command: `steplake erase${flags} --resume` }],
    }));
}
