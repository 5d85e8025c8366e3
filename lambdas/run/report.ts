import { PipelineIncomplete } from '../../pipeline/errors.ts';
import { lacksOnlyNewData, MEASURE_FRESHNESS } from '../../pipeline/next-command.ts';
import type { GateState, PlannedState } from '../../pipeline/payloads.ts';
import { isComplete } from '../../pipeline/summary.ts';
import { count, listSome } from '../../pipeline/text.ts';
import { lakeToWrite } from '../lake/lakes.ts';
import type { Outcome } from '../ledger/records.ts';
import { announce } from './notify/announce.ts';
import { leaseOf, type Pass } from './pass.ts';
import { startPoll } from './polls.ts';
import type { AnnouncingServices } from './services.ts';
import { startWaitingRun } from './triggers.ts';

/**
 * Closes the pass that produced this state. If a redrive has begun a newer pass here, there is
 * nothing to close yet.
 */
export async function reportPass(
  services: AnnouncingServices,
  pass: Pass,
  state: PlannedState,
): Promise<PlannedState> {
  const reported = { runId: state.runId, pass: state.pass };
  if (state.pass !== pass.number) return reported;

  const outcomes = await pass.records.outcomes(pass.number);
  const status = outcomes.every(isComplete) ? 'succeeded' : 'failed';
  if (pass.run.mode === 'validate')
    await lakeToWrite(services, pass.run, pass.number).deleteFolder('');
  const { created } = await pass.records.createReport(pass.number, {
    status,
    finishedAt: new Date().toISOString(),
  });
  await leaseOf(services).release(pass, {
    succeeded: keysOf(outcomes.filter(isComplete)),
    failed: keysOf(outcomes.filter((outcome) => outcome.status === 'failed')),
  });
  if (created)
    pass.log({
      level: status === 'failed' ? 'error' : 'info',
      message: `run ${state.runId} ${status}`,
    });
  await startWaitingRun(services, pass);
  await startPoll(services, pass.run);
  await announce(services, pass.records, pass);
  return reported;
}

/**
 * Makes Redrive work. Step Functions never redrives a Map iteration that caught its error, and a
 * Fail state only fails again. So an incomplete run fails here, in a Task, and when a redrive runs
 * this Task again it sends the run round once more.
 */
export async function gate(pass: Pass, reported: PlannedState): Promise<GateState> {
  const { runId } = reported;
  if (reported.pass !== pass.number) return { runId, again: true };

  const undone = (await pass.records.outcomes(pass.number)).filter(
    (outcome) => !isComplete(outcome),
  );
  if (undone.length === 0) return { runId, again: false };
  const failed = undone
    .filter(({ status }) => status === 'failed')
    .map(({ entity, error }) => `${entity} (${error?.name})`);
  const skipped = keysOf(undone.filter(({ status }) => status === 'skipped'));
  const rest = skipped.length > 0 ? `; skipped: ${listSome(skipped, 20)}` : '';
  const late = undone.some(({ reason }) => reason === 'deadline')
    ? 'reached its deadline, and '
    : '';
  const advice = lacksOnlyNewData(undone)
    ? `Once new data has arrived, start a new run: ${MEASURE_FRESHNESS}`
    : `Fix the cause, then redrive this execution or run: steplake run --resume ${runId}`;
  throw new PipelineIncomplete(
    `Run ${runId} ${late}left ${count(undone.length, 'entity', 'entities')} undone. Failed: ${listSome(failed, 20) || 'none'}${rest}.`,
    { suggestion: advice },
  );
}

function keysOf(outcomes: readonly Outcome[]): Outcome['entity'][] {
  return outcomes.map(({ entity }) => entity);
}
