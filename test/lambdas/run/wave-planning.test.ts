import { describe, expect, test } from 'vitest';
import { chooseWave, MAX_ITEMS } from '../../../lambdas/run/choose-wave.ts';
import { inputsHashOf, reasonToSkip } from '../../../lambdas/run/skip-reason.ts';
import { range } from '../../support/project.ts';

const node = (key, wave = 0, upstream = [], options = {}) => ({
  kind: 'entity',
  key,
  wave,
  upstream,
  enabled: true,
  onUpstreamFailure: 'skip',
  definitionHash: 'd',
  params: [],
  ...options,
});

/** The waves that are handed out, one after another, until none is left. */
async function wavesOf(
  nodes,
  { skips = [], selected = nodes.map(({ key }) => key), ...facts } = {},
) {
  const settled = new Set();
  const waves = [];
  for (;;) {
    const wave = await chooseWave(
      {
        nodes,
        selected: new Set(selected),
        isSettled: (key) => settled.has(key),
        failing: [],
        maxConsecutiveFailures: 0,
        ...facts,
      },
      async (entity) => (skips.includes(entity.key) ? void settled.add(entity.key) : { entity }),
    );
    if (wave.length === 0) return waves;
    waves.push(wave.map(({ entity }) => entity.key));
    for (const { entity } of wave) settled.add(entity.key);
  }
}

describe('choosing a wave', () => {
  const nodes = [
    node('a'),
    node('b'),
    node('c'),
    node('x', 1, ['a']),
    node('y', 1, ['c']),
    node('z', 2, ['x']),
  ];

  test.each([
    ['waves follow one another', {}, [['a', 'b', 'c'], ['x', 'y'], ['z']]],
    ['what is not selected is neither run nor awaited', { selected: ['b', 'z'] }, [['b'], ['z']]],
    [
      'waves that are skipped whole take no Map state',
      { skips: ['a', 'b', 'c', 'x', 'y'] },
      [['z']],
    ],
    ['nothing is left when all is skipped', { skips: nodes.map(({ key }) => key) }, []],
    [
      'earlier failures go last, the most recent at the end',
      { failing: ['b', 'a'], maxConsecutiveFailures: 3 },
      [['c', 'b', 'a'], ['x', 'y'], ['z']],
    ],
    [
      'failures that could open the breaker wait for all other work',
      { failing: ['b', 'a'], maxConsecutiveFailures: 2 },
      [['c'], ['y'], ['b', 'a'], ['x'], ['z']],
    ],
    [
      'without a breaker they do not wait',
      { failing: ['b', 'a'] },
      [['c', 'b', 'a'], ['x', 'y'], ['z']],
    ],
  ])('%s', async (_promise, facts, expected) => {
    expect(await wavesOf(nodes, facts)).toEqual(expected);
  });

  test('a large wave is cut, and skipped entities take no place in it', async () => {
    const many = range(2 * MAX_ITEMS + 15).map((n) => node(`e${n}`));
    const skips = many.slice(0, 10).map(({ key }) => key);
    const waves = await wavesOf(many, { skips });
    expect(waves.map(({ length }) => length)).toEqual([MAX_ITEMS, MAX_ITEMS, 5]);
    expect(waves.flat()).toEqual(many.slice(10).map(({ key }) => key));
  });
});

describe('skipping a node', () => {
  const failed = { entity: 'up', status: 'failed' };
  const skipped = (reason) => ({ entity: 'up', status: 'skipped', reason, cause: 'first failed' });
  const earlier = { status: 'succeeded', basis: 'hash', finishedAt: '2026-01-02' };
  const decide = (options, facts) =>
    reasonToSkip(node('a', 0, [], options), {
      mode: 'incremental',
      upstream: [],
      inputsHash: 'hash',
      isPastDeadline: false,
      ...facts,
    });

  test.each([
    ['nothing stands in its way', undefined, {}, {}],
    [
      'it is disabled, whatever else holds',
      'disabled',
      { enabled: false },
      { upstream: [failed], earlier },
    ],
    ['its upstream failed, checkpoint or not', 'upstream', {}, { upstream: [failed], earlier }],
    [
      'it continues after a failure',
      undefined,
      { onUpstreamFailure: 'continue' },
      { upstream: [failed] },
    ],
    ['what failed only comes before it', undefined, { after: 'up' }, { upstream: [failed] }],
    ['its upstream has a checkpoint', undefined, {}, { upstream: [skipped('checkpoint')] }],
    [
      'validate mode has rows of the failed upstream',
      undefined,
      {},
      { mode: 'validate', upstream: [{ ...failed, dataVersion: '1' }] },
    ],
    ['validate mode has none', 'upstream', {}, { mode: 'validate', upstream: [failed] }],
    [
      'an earlier pass finished it, breaker or not',
      'checkpoint',
      {},
      { earlier, breakerOpenedBy: ['b'] },
    ],
    ['an earlier pass failed it', undefined, {}, { earlier: { ...earlier, status: 'failed' } }],
    ['its inputs have changed since', undefined, {}, { earlier, inputsHash: 'other' }],
    ['tables were restored since', undefined, {}, { earlier, restoredAt: '2026-01-03' }],
    ['tables were restored before', 'checkpoint', {}, { earlier, restoredAt: '2026-01-01' }],
    ['validate mode finished it earlier', undefined, {}, { earlier, mode: 'validate' }],
    ['it is a task that finished earlier', undefined, { kind: 'effect' }, { earlier }],
    [
      'the breaker skipped its upstream',
      'breaker',
      {},
      { upstream: [skipped('breaker')], breakerOpenedBy: ['b'] },
    ],
    [
      'the deadline skipped its upstream',
      'deadline',
      {},
      { upstream: [skipped('deadline')], isPastDeadline: true },
    ],
  ])('when %s, the reason is %s', (_when, reason, options, facts) => {
    expect(decide(options, facts)?.reason).toBe(reason);
  });

  test('the cause names the first failure, however far upstream it is', () => {
    expect(decide({}, { upstream: [failed] }).cause).toBe('up failed');
    expect(decide({}, { upstream: [skipped('upstream')] }).cause).toBe('first failed');
  });

  test("the hash of its inputs follows its definition and its upstream's rows, and not the pass", () => {
    const loaded = { entity: 'up', status: 'succeeded', pass: 1, dataVersion: '1' };
    const hash = (options, upstream) => inputsHashOf(node('a', 0, [], options), {}, [upstream]);
    expect(hash({}, { ...loaded, ...skipped('checkpoint'), pass: 2 })).toBe(hash({}, loaded));
    expect(hash({}, { ...loaded, dataVersion: '2' })).not.toBe(hash({}, loaded));
    expect(hash({}, { ...loaded, status: 'failed' })).not.toBe(hash({}, loaded));
    expect(hash({ definitionHash: 'e' }, loaded)).not.toBe(hash({}, loaded));
  });
});
