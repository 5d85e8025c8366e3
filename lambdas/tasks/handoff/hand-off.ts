// The upstream's side: publish a table's version, deliver what is not yet admitted, and keep the
// versions that the subscriber has not yet taken.

import { messageOf } from '../../../pipeline/error-record.ts';
import { PermanentError, PipelineExecutionError } from '../../../pipeline/errors.ts';
import { fingerprint } from '../../../pipeline/fingerprint.ts';
import { handoffName } from '../../../pipeline/handoff-names.ts';
import { tableName } from '../../../pipeline/names.ts';
import { entityOf, type HandoffPlan } from '../../../pipeline/plan.ts';
import { selectEntities } from '../../../pipeline/selection.ts';
import { NO_ROWS } from '../../../pipeline/summary.ts';
import { count } from '../../../pipeline/text.ts';
import { migrate } from '../../lake/migrate.ts';
import { openCurrent } from '../../lake/rename.ts';
import { isUpgraded, noteUpgraded } from '../../lake/subscribers.ts';
import { Table } from '../../lake/table.ts';
import { Backlog } from '../../ledger/backlog.ts';
import { type HandoffRecord, Inbox, placeOf } from '../../ledger/inbox.ts';
import type { Subscriber } from '../../protocol/peers.ts';
import type { StepResult } from '../../protocol/step.ts';
import type { TaskContext } from '../../step/task-kind.ts';

export async function handoffStep(context: TaskContext, handoff: HandoffPlan): Promise<StepResult> {
  const { ledger, plan, peers, request } = context;
  if (request.run.mode === 'validate')
    return { outcome: 'done', report: { counts: NO_ROWS, warnings: [] } };

  const backlog = new Backlog(ledger, handoff.key);
  const latest = await publish(context, handoff, backlog);
  const admitted = await backlog.admittedUpTo();
  const waiting = latest.number > admitted ? (await backlog.published()).slice(admitted) : [];
  const warnings: string[] = [];
  let allAdmitted = waiting.length === 0;

  try {
    await peers.withSubscriber(handoff, async (subscriber) => {
      const inbox = new Inbox(subscriber.ledger, handoffName(plan, handoff.key));
      for (const record of waiting) {
        await inbox.admit(record);
        await backlog.markAdmitted(record);
      }
      allAdmitted = true;
      await followUp(context, handoff, { backlog, inbox, subscriber, latest });
      await noticeUpgrade(context, handoff, inbox);
    });
  } catch (error) {
    if (!allAdmitted) {
      await backlog.recordFailure({ at: new Date().toISOString(), message: messageOf(error) });
      throw new PipelineExecutionError(
        `${count(waiting.length, 'handoff')} could not be delivered to ${handoff.to}: ${messageOf(error)}`,
        {
          suggestion:
            'They are kept, and each run delivers them again. steplake handoffs lists them.',
          cause: error,
        },
      );
    }
    // Whatever happens after admission is the downstream's, and never fails the upstream.
    warnings.push(
      `${handoff.to} has admitted every handoff, but could not be followed up: ${messageOf(error)}`,
    );
  }

  const { id, version, correlationId, runId } = latest;
  const isNew = runId === request.run.runId || waiting.length > 0;
  return {
    outcome: 'done',
    report: {
      counts: NO_ROWS,
      warnings,
      handoff: isNew ? { id, version, correlationId } : undefined,
    },
  };
}

/** Gives the latest handoff, which is a new one if the table's rows have changed. */
async function publish(
  context: TaskContext,
  handoff: HandoffPlan,
  backlog: Backlog,
): Promise<HandoffRecord> {
  const { lake, plan, request } = context;
  return (await openCurrent(lake, entityOf(plan, handoff.table))).untilCommitted(async (table) => {
    if (!table.position) {
      throw new PermanentError(`${tableName(handoff.table)} has not been built yet.`, {
        suggestion: `Build it too: steplake run --select +${handoff.key}`,
      });
    }
    const id = fingerprint([plan.name, plan.stage, handoff.key, table.position]);
    const [previous] = await backlog.published(1);
    if (previous?.id === id) return previous;
    // An overlapping run may have published a later version since this one was read.
    if (
      previous?.table === table.key &&
      previous.tableId === table.position.tableId &&
      previous.version > table.snapshot.version
    )
      return 'conflict';

    const { version } = table.snapshot;
    const isKept = table.state.pins?.[handoff.key] !== undefined && table.retains(version);
    if (!isKept && (await pin(table, handoff, version)) === 'conflict') return 'conflict';

    const record = {
      id,
      number: (previous?.number ?? 0) + 1,
      lake: lake.locate(''),
      table: table.key,
      tableId: table.position.tableId,
      version,
      runId: request.run.runId,
      correlationId: await correlationIdOf(context, handoff),
      publishedAt: new Date(
        Math.max(Date.now(), Date.parse(previous?.publishedAt ?? '0') + 1),
      ).toISOString(),
    };
    return (await backlog.publish(record)) ? record : 'conflict';
  });
}

/**
 * Keeps maintenance from deleting versions that the subscriber has yet to read. The pin is a commit
 * to the table, so it cannot race with a vacuum's commit.
 */
function pin(table: Table, { key }: HandoffPlan, version: number): Promise<Table | 'conflict'> {
  return table.commit({
    operation: 'PIN',
    details: { handoff: key, version },
    state: { pins: { ...table.state.pins, [key]: version } },
  });
}

async function followUp(
  { lake, request }: TaskContext,
  handoff: HandoffPlan,
  {
    backlog,
    inbox,
    subscriber,
    latest,
  }: { backlog: Backlog; inbox: Inbox; subscriber: Subscriber; latest: HandoffRecord },
): Promise<void> {
  const taken = await inbox.takenUpTo();
  if (placeOf(latest) > taken) await subscriber.wake?.(latest.id);

  // The latest version stays pinned even after the subscriber has read it, because its next full
  // refresh reads it again.
  const oldestNeeded =
    placeOf(latest) > taken
      ? (await backlog.published()).find(
          (record) => record.table === latest.table && placeOf(record) > taken,
        )
      : latest;
  const { version } = oldestNeeded ?? latest;
  await (await Table.open(lake, latest.table)).untilCommitted(async (table) =>
    version > (table.state.pins?.[handoff.key] ?? Infinity) ? pin(table, handoff, version) : table,
  );

  // An operator cannot read the subscriber's ledger, and an erasure must know how far it has come.
  if (!request.options.erasure) return;
  const lastTaken = (await backlog.published()).findLast((record) => placeOf(record) <= taken);
  if (lastTaken) await backlog.markTaken(lastTaken);
}

/** The table stays in format 1 until its subscribers can read format 2, and is migrated as soon as they can. */
async function noticeUpgrade(
  { lake, plan }: TaskContext,
  handoff: HandoffPlan,
  inbox: Inbox,
): Promise<void> {
  if ((await isUpgraded(lake, handoff.to)) || !(await inbox.readsFormat2())) return;
  await noteUpgraded(lake, handoff.to);
  await (await Table.open(lake, handoff.table)).untilCommitted((table) => migrate(table, plan));
}

/** A table that this run built from a handoff passes that one's correlation id on. */
async function correlationIdOf(
  { plan, inputs, request: { run } }: TaskContext,
  { table }: HandoffPlan,
): Promise<string> {
  if (run.correlationId) return run.correlationId;
  for (const { key, source } of selectEntities(plan, { select: [`+${table}`] })) {
    const state = source.kind === 'handoff' ? (await inputs.table(key)).state : undefined;
    const taken = state?.receipt?.runId === run.runId && state.content?.progress.handoff;
    if (taken) return taken.correlationId;
  }
  return run.runId;
}
