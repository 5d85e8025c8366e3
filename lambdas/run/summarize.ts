import { deferredTo } from '../../pipeline/deferral.ts';
import { groupBy } from '../../pipeline/group-by.ts';
import { tableName } from '../../pipeline/names.ts';
import { aimMessages, paramFlags } from '../../pipeline/suggested-commands.ts';
import {
  type EntitySummary,
  NO_ROWS,
  type RunSummary,
  sumCounts,
  WAITING_TO_RETRY,
} from '../../pipeline/summary.ts';
import { percent } from '../../pipeline/text.ts';
import { Breaker } from '../ledger/breaker.ts';
import { isSameOwner } from '../ledger/lease.ts';
import type {
  AttemptFailure,
  AttemptStart,
  LoadReport,
  Note,
  Outcome,
  PassRecord,
  RosterEntry,
} from '../ledger/records.ts';
import type { RunRecords } from '../ledger/run-records.ts';
import { rowsJudged } from './outcomes.ts';
import type { Executions } from './services.ts';
import { type WorkSources, workAroundStops } from './stopped-work.ts';

type PassStatus = Pick<RunSummary, 'status' | 'finishedAt' | 'error'>;

export interface SummarySources extends WorkSources {
  readonly executions: Executions;
}

/** What a run's latest pass, or the given one, has done. */
export async function summarize(
  records: RunRecords,
  sources: SummarySources,
  which?: PassRecord,
): Promise<RunSummary> {
  const run = await records.run();
  const pass = which ?? (await records.latestPass());
  const number = pass?.number ?? 1;
  // Read first, so that a pass which has ended is seen with all its outcomes.
  const passStatus: PassStatus = pass
    ? await statusOfPass(records, sources.executions, pass)
    : { status: 'aborted' };
  const [roster, outcomes] = await Promise.all([records.roster(number), records.outcomes(number)]);

  const settled = new Map(outcomes.map((outcome) => [outcome.entity, outcome]));
  const unsettled = roster.length > outcomes.length;
  const starts = unsettled ? await records.attemptStarts(number) : [];
  const failures = unsettled ? await records.attemptFailures(number) : [];
  const notes = unsettled && passStatus.status === 'running' ? await records.notes(number) : [];
  const stopped =
    passStatus.status === 'running'
      ? undefined
      : await workAroundStops(sources, records, run, number);

  const ofEntity = ({ entity }: { entity: string }): string => entity;
  const [startsOf, failuresOf, notesOf] = [
    groupBy(starts, ofEntity),
    groupBy(failures, ofEntity),
    groupBy(notes, ofEntity),
  ];
  const entities = roster.map((entry) => {
    const outcome = settled.get(entry.entity);
    const work = stopped?.get(entry.entity);
    if (outcome) {
      // A skip repeats the counts of an earlier outcome, which a stopped attempt does not leave.
      const { counts, bytesFetched } = work ?? outcome;
      return settledEntity(entry, { ...outcome, counts, bytesFetched });
    }
    return unsettledEntity(entry, passStatus, {
      starts: startsOf.get(entry.entity) ?? [],
      lastFailure: failuresOf.get(entry.entity)?.at(-1),
      note: notesOf.get(entry.entity)?.[0],
      work,
    });
  });

  const startedAt = pass?.startedAt ?? run.startedAt;
  const lastSeen = [
    ...outcomes.map((o) => o.finishedAt),
    ...starts.map((s) => s.startedAt),
    startedAt,
  ]
    .sort()
    .at(-1);
  const until =
    passStatus.finishedAt ??
    (passStatus.status === 'running' ? new Date().toISOString() : lastSeen);
  const counts = sumCounts(entities);
  const having = (status: string): number =>
    entities.filter((entity) => entity.status === status).length;
  return {
    runId: run.runId,
    pipeline: run.pipeline,
    stage: run.stage,
    correlationId: run.correlationId,
    params: run.params,
    status: passStatus.status,
    mode: run.mode,
    partial: run.select || run.exclude || run.layers ? true : undefined,
    deferredTo: deferredTo(run),
    asOf: run.asOf,
    pass: number,
    startedAt,
    finishedAt: passStatus.finishedAt,
    durationSeconds: secondsBetween(startedAt, until),
    breakerOpen: pass !== undefined && (await new Breaker(records, pass).openedBy()) !== undefined,
    performsEffects: pass?.options.performEffects,
    totals: {
      entities: entities.length,
      succeeded: having('succeeded'),
      failed: having('failed'),
      skipped: having('skipped'),
      ...counts,
      rowsErased: counts.rowsErased ?? 0,
    },
    // With other parameters, a suggested run would build other rows.
    entities: aimMessages(entities, paramFlags(run.params)),
    note: entities.length === 0 ? run.note : undefined,
    error: passStatus.error,
  };
}

/** A pass with no report is still running, or its execution ended before it could write one. */
async function statusOfPass(
  records: RunRecords,
  executions: Executions,
  pass: PassRecord,
): Promise<PassStatus> {
  const reported = await records.report(pass.number);
  if (reported) return reported;
  const execution = await executions.describe(pass.executionId);
  const latest = await records.passOf(pass);
  if (latest && !isSameOwner(latest, pass)) return statusOfPass(records, executions, latest);
  const current = execution && execution.redriveCount <= pass.redriveCount ? execution : undefined;
  if (current?.status === 'RUNNING') return { status: 'running' };
  const status = current?.status === 'FAILED' ? 'failed' : 'aborted';
  return (
    (await records.report(pass.number)) ?? {
      status,
      finishedAt: current?.stoppedAt,
      error: current?.error,
    }
  );
}

function settledEntity({ entity, writeMode }: RosterEntry, outcome: Outcome): EntitySummary {
  const { status, reason, cause, attempts, startedAt, finishedAt, counts } = outcome;
  const {
    quality,
    warnings,
    acceptedBelowThreshold,
    skippedFiles,
    effects,
    handoff,
    health,
    engine,
    spark,
    refresh,
    error,
  } = outcome;
  const { rowsRead, rowsFailed } = rowsJudged(outcome);
  const durationSeconds = secondsBetween(startedAt, finishedAt);
  return {
    entity,
    status,
    reason,
    cause,
    attempts,
    startedAt,
    finishedAt,
    durationSeconds,
    ...counts,
    rowsErased: counts.rowsErased ?? 0,
    rowsRead,
    passRate: passRateOf(rowsRead, rowsFailed),
    rowsPerSecond: durationSeconds > 0 ? Math.round(rowsRead / durationSeconds) : 0,
    bytesFetched: outcome.bytesFetched ?? 0,
    quality,
    table: writeMode && tableName(entity),
    writeMode,
    warnings,
    acceptedBelowThreshold,
    skippedFiles,
    effects,
    export: outcome.export,
    handoff,
    health,
    engine,
    spark,
    refresh,
    error,
  };
}

interface Progress {
  readonly starts: readonly AttemptStart[];
  readonly lastFailure?: AttemptFailure;
  readonly note?: Note;
  /** What the run had done to it when this pass stopped. */
  readonly work?: LoadReport;
}

function unsettledEntity(
  { entity, writeMode }: RosterEntry,
  passStatus: PassStatus,
  { starts, lastFailure, note, work }: Progress,
): EntitySummary {
  const begun = starts.length > 0;
  const notBegun = work
    ? 'the run stopped before it came back to it'
    : 'the run stopped before it began';
  const cause = begun
    ? 'the run stopped while it was under way; what it had committed is kept, and a resume goes on from there'
    : notBegun;
  const counts = work?.counts ?? NO_ROWS;
  const waiting = lastFailure?.attempt === starts.length ? WAITING_TO_RETRY : note?.text;
  const state: Pick<EntitySummary, 'status' | 'reason' | 'cause'> =
    passStatus.status === 'running'
      ? { status: begun ? 'running' : 'pending', cause: waiting }
      : { status: 'skipped', reason: 'aborted', cause };
  const startedAt = starts[0]?.startedAt;
  return {
    entity,
    ...state,
    attempts: starts.length,
    startedAt,
    durationSeconds: secondsBetween(
      startedAt,
      passStatus.status === 'running' ? new Date().toISOString() : passStatus.finishedAt,
    ),
    ...counts,
    rowsErased: counts.rowsErased ?? 0,
    passRate: passRateOf(counts.rowsRead, counts.rowsQuarantined),
    rowsPerSecond: 0,
    bytesFetched: work?.bytesFetched ?? 0,
    table: writeMode && tableName(entity),
    writeMode,
    warnings: work?.warnings ?? [],
    effects: work?.effects,
    export: work?.export,
    error: lastFailure?.error,
  };
}

function passRateOf(rowsRead: number, rowsFailed: number): number | null {
  return rowsRead > 0 ? percent(rowsRead - rowsFailed, rowsRead) : null;
}

function secondsBetween(start: string | undefined, end: string | undefined): number {
  return start && end ? Math.max(0, Date.parse(end) - Date.parse(start)) / 1000 : 0;
}
