// Fetching a gap's rows. They are kept in the lake, so that review, entry and a rebuild see the same.

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { backoffSeconds } from '../../../../pipeline/backoff.ts';
import { toErrorRecord, truncate } from '../../../../pipeline/error-record.ts';
import { isPermanent } from '../../../../pipeline/errors.ts';
import type { Backfill } from '../../../../pipeline/health.ts';
import { attemptFailed } from '../../../../pipeline/log.ts';
import { requestedWaitSeconds } from '../../../../pipeline/retry-after.ts';
import { createOnce, sortable } from '../../../ledger/ledger.ts';
import { RunRecords } from '../../../ledger/run-records.ts';
import type { FeedsContext } from '../feeds-context.ts';
import { BACKFILLS_FOLDER } from '../journal.ts';
import { describeBackfill } from '../provenance.ts';
import type { HealthState } from '../state.ts';
import { fetchRows } from './fetch-rows.ts';
import { admitted, withBackfill } from './queue.ts';

const FETCHES_PER_STEP = 25;

/** Fetches queued backfills, and says whether a further step would fetch more. */
export async function fetchQueued(context: FeedsContext): Promise<boolean> {
  const { feeds, journal, warn } = context;
  const { triesPerStep, triesPerRun } = feeds.thresholds.reconnect;
  const failedThisStep = new Map<string, number>();
  let fetches = 0;

  for (const backfill of (await journal.read()).backfills.filter(
    ({ status }) => status === 'queued',
  )) {
    const { id, source } = backfill;
    if (!feeds.sources.some((declared) => declared.id === source && declared.canFetch)) {
      warn(`Backfill ${id} waits, as ${source} has no fetchRange.`);
      continue;
    }
    for (;;) {
      const failures = await failuresOf(context, source);
      if (failures.length >= triesPerRun) {
        warn(
          `${source} could not be reached in ${triesPerRun} tries. Its backfills wait for the next run.`,
        );
        break;
      }
      const failed = failedThisStep.get(source) ?? 0;
      if (failed >= triesPerStep || fetches >= FETCHES_PER_STEP) break;
      await sleep(Math.max(0, (failures.at(-1)?.retryAt ?? 0) - Date.now()), undefined, {
        signal: context.code.signal,
      });
      fetches++;
      if (await tryToFetch(context, backfill, failures.length + 1)) break;
      failedThisStep.set(source, failed + 1);
    }
  }
  return hasMoreToFetch(context);
}

async function hasMoreToFetch(context: FeedsContext): Promise<boolean> {
  const { sources, thresholds } = context.feeds;
  const queued = (await context.journal.read()).backfills.filter(
    ({ status }) => status === 'queued',
  );
  for (const { id, canFetch } of sources) {
    const owed = canFetch && queued.some(({ source }) => source === id);
    if (owed && (await failuresOf(context, id)).length < thresholds.reconnect.triesPerRun)
      return true;
  }
  return false;
}

interface FailedTry {
  /** When the next fetch may begin, in milliseconds. */
  readonly retryAt: number;
}

function prefixOf(source: string): string {
  return `reconnect#${encodeURIComponent(source).slice(0, 900)}#`;
}

async function failuresOf({ ledger, request }: FeedsContext, source: string): Promise<FailedTry[]> {
  return new RunRecords(ledger, request.run.runId).list(prefixOf(source));
}

/** Says whether the backfill has left the queue. */
async function tryToFetch(
  context: FeedsContext,
  backfill: Backfill,
  attempt: number,
): Promise<boolean> {
  const { feeds, journal, author, ledger, request, log, workspace, lake } = context;
  const { id, source } = backfill;
  const whileQueued = (change: (state: HealthState) => HealthState): Promise<HealthState> =>
    journal.amend(author, (state) =>
      state.backfills.some(
        (one) => one.id === id && one.status === 'queued' && one.to === backfill.to,
      )
        ? { state: change(state) }
        : undefined,
    );

  log({ level: 'info', message: `backfill ${id}: fetching ${describeBackfill(backfill)}` });
  let path: string;
  try {
    path = await fetchRows(context, backfill);
  } catch (error) {
    context.code.signal.throwIfAborted();
    const record = toErrorRecord(error);
    if (isPermanent(error)) {
      const reason = `its fetch failed: ${truncate(record.message, 500)}`;
      context.warn(`Backfill ${id} waits for approval, as ${reason}`);
      await whileQueued((state) =>
        withBackfill(state, id, { status: 'awaiting-approval', reason }),
      );
      return true;
    }
    const { triesPerRun: attempts, ...waits } = feeds.thresholds.reconnect;
    const waitSeconds = Math.min(
      Math.max(backoffSeconds({ ...waits, attempts }, attempt), requestedWaitSeconds(record)),
      waits.maxWaitSeconds,
    );
    log(
      attemptFailed(
        { attempt, attempts },
        record,
        attempt < attempts ? { waitSeconds } : { stop: 'exhausted' },
      ),
    );
    await createOnce(
      ledger,
      new RunRecords(ledger, request.run.runId).key(prefixOf(source) + sortable(attempt)),
      { retryAt: Date.now() + waitSeconds * 1000 },
    );
    return false;
  }

  const file = `${BACKFILLS_FOLDER}${randomUUID()}.parquet`;
  await workspace.upload(lake, file, path);
  const needsReview = feeds.sources.some(
    (declared) => declared.id === source && declared.grade === 'C',
  );
  await whileQueued((state) =>
    needsReview
      ? withBackfill(state, id, {
          file,
          status: 'in-review',
          reason: 'rows of grade C are reviewed before they enter',
        })
      : admitted(withBackfill(state, id, { file }), id),
  );
  return true;
}
