import validate from 'asl-validator';
import { expect, test } from 'vitest';
import { compile } from '../../compiler/compile.ts';
import { machineShapeOf } from '../../statemachines/machine-shape.ts';
import { synthesize } from '../../statemachines/synthesize.ts';
import { Project, pull, range } from '../support/project.ts';

const entities = (length: number) =>
  Object.fromEntries(range(length).map((n) => [`e${n}`, pull(() => [])]));
const machineOf = async (bronze) =>
  synthesize(machineShapeOf(await compile({ name: 'p', retry: { attempts: 3 }, bronze })));

test('the checked-in definition is current and valid (update it with vitest -u)', async () => {
  const definition = await machineOf(entities(1));
  await expect(`${JSON.stringify(definition, null, 2)}\n`).toMatchFileSnapshot(
    '../../statemachines/pipeline.asl.json',
  );
  expect(validate(definition).errorsText()).toBe('');
});

test('it grows with the retry policies, and not with the entities', async () => {
  const one = await machineOf(entities(1));
  expect(await machineOf(entities(50))).toEqual(one);
  const retry = { attempts: 5, baseWaitSeconds: 2, maxWaitSeconds: 9, jitter: true };
  const { States } = (await machineOf({ ...entities(1), own: pull(() => [], { retry }) })).States
    .RunWave.ItemProcessor;
  expect(States['Process 5x2s-max9s-jitter'].Retry.at(-1)).toEqual({
    ErrorEquals: ['EntityAttemptFailed'],
    MaxAttempts: 4,
    IntervalSeconds: 2,
    BackoffRate: 2,
    MaxDelaySeconds: 9,
    JitterStrategy: 'FULL',
  });
});

test('an entity that succeeds costs 13 history events', async () => {
  const eventsOf = async (length: number) => {
    const p = new Project({ retry: { attempts: 3 }, bronze: entities(length) });
    return (await p.deployment.executions.describe((await p.load()).runId)).historyEvents;
  };
  expect((await eventsOf(4)) - (await eventsOf(1))).toBe(3 * 13);
});
