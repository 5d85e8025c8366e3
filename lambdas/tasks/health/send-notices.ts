import type { Notice } from '../../../pipeline/health.ts';
import type { LogEntry } from '../../../pipeline/log.ts';
import type { TaskContext } from '../../step/task-kind.ts';
import type { Author, Journal } from './journal.ts';

/** Writes every notice to the log, and also to the SNS topic if there is one. */
export function sendNotices(
  { log, notify }: TaskContext,
  journal: Journal,
  author: Author,
): Promise<void> {
  return journal.deliver(author, async (notice) => {
    await notify?.(notice);
    log(toLogEntry(notice));
  });
}

function toLogEntry({ severity, retroactive, escalate, owner, text }: Notice): LogEntry {
  const marks = [
    severity,
    retroactive && 'retroactive',
    escalate && 'escalated',
    owner && `for ${owner}`,
  ];
  return {
    level: severity === 'informational' ? 'info' : 'warn',
    message: `alert (${marks.filter(Boolean).join(', ')}): ${text}`,
  };
}
