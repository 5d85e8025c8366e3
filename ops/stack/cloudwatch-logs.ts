import { CloudWatchLogsClient, paginateFilterLogEvents } from '@aws-sdk/client-cloudwatch-logs';
import { CLIENT_CONFIG } from '../../lambdas/aws/clients.ts';
import type { RunRecord } from '../../lambdas/ledger/records.ts';
import type { LogEntry, TimedLogEntry } from '../../pipeline/log.ts';

const CLOCK_SKEW_MS = 60_000;

/** A line as Powertools writes it. */
type Written = Omit<LogEntry, 'level'> & { readonly level: string; readonly timestamp: string };

/** A run's lines from all the handlers' streams, in the order in which they were written. */
export async function readRunLog(logGroupName: string, run: RunRecord): Promise<TimedLogEntry[]> {
  const search = {
    logGroupName,
    // An execution's name can hold no quote or backslash.
    filterPattern: `{ $.runId = "${run.runId}" }`,
    startTime: Date.parse(run.startedAt) - CLOCK_SKEW_MS,
  };
  const entries: TimedLogEntry[] = [];
  // A page may be empty and still have one after it.
  for await (const { events = [] } of paginateFilterLogEvents(
    { client: new CloudWatchLogsClient(CLIENT_CONFIG), stopOnSameToken: true },
    search,
  )) {
    entries.push(...events.map(({ message }) => toEntry(JSON.parse(message as string) as Written)));
  }
  return entries
    .filter(({ runId }) => runId === run.runId)
    .sort((a, b) => a.time.localeCompare(b.time));
}

function toEntry({
  timestamp,
  level,
  message,
  runId,
  entity,
  attempt,
  waitSeconds,
  error,
}: Written): TimedLogEntry {
  const known = level.toLowerCase() as LogEntry['level'];
  return { time: timestamp, level: known, message, runId, entity, attempt, waitSeconds, error };
}
