import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { backoffSeconds, drawWaitSeconds } from '../../pipeline/backoff.ts';
import { PermanentError, retryCall, withRetry } from '../../pipeline/index.ts';

let lines: string[];
const log = ({ entity, message }) => lines.push(`${entity}: ${message}`);

beforeEach(() => {
  lines = [];
  vi.useFakeTimers({ now: 0 });
});
afterEach(() => vi.useRealTimers());

async function settle(call: Promise<unknown>) {
  const result = call.catch((error) => error);
  await vi.runAllTimersAsync();
  return result;
}

test('it waits and logs as an entity does, and rethrows the original error', async () => {
  const [error, times] = [new TypeError('down'), []];
  const call = () => times.push(Date.now()) && Promise.reject(error);
  expect(await settle(retryCall(call, { attempts: 3, label: 'api', log }))).toBe(error);
  expect(times).toEqual([0, 30_000, 90_000]);
  expect(lines).toEqual([
    'api: attempt 1/3 failed (retrying in 30 s): TypeError: down',
    'api: attempt 2/3 failed (retrying in 60 s): TypeError: down',
    'api: attempt 3/3 failed (attempts exhausted): TypeError: down',
  ]);
});

test('withRetry keeps arguments and this', async () => {
  const client = {
    calls: 0,
    get: withRetry({ attempts: 3, log })(async function get(path: string) {
      if (++this.calls < 2) throw new Error('down');
      return path;
    }),
  };
  expect(await settle(client.get('/a'))).toBe('/a');
  expect(lines.at(-1)).toBe('get: succeeded on attempt 2/3');
});

test.each([
  [undefined, new PermanentError('no'), 1],
  [undefined, 'a string', 3],
  [[RangeError], new RangeError('yes'), 3],
  [[RangeError], new Error('no'), 1],
  [(error) => error.message === 'yes', new Error('no'), 1],
])('with retryOn %s, %s is tried %i times', async (retryOn, error, tries) => {
  const call = vi.fn(() => Promise.reject(error));
  expect(await settle(retryCall(call, { attempts: 3, retryOn, log }))).toBe(error);
  expect(call).toHaveBeenCalledTimes(tries);
});

test('a signal ends the wait', async () => {
  const [stop, call] = [new AbortController(), vi.fn(() => Promise.reject(new Error('down')))];
  setTimeout(() => stop.abort('stopped'), 5);
  expect(await settle(retryCall(call, { attempts: 3, signal: stop.signal, log }))).toBe('stopped');
  expect([call.mock.calls.length, Date.now()]).toEqual([1, 5]);
});

test('a bad option is refused', async () => {
  await expect(retryCall(() => 1, { attempts: 0 })).rejects.toThrow(
    'attempts is 0; choose a whole number from 1 to 100',
  );
});

test('waits are capped, and jitter stays below them', () => {
  const policy = { attempts: 9, baseWaitSeconds: 2, maxWaitSeconds: 10 };
  expect([1, 2, 3, 4].map((attempt) => backoffSeconds(policy, attempt))).toEqual([2, 4, 8, 10]);
  vi.spyOn(Math, 'random').mockReturnValueOnce(0.25);
  expect(drawWaitSeconds({ ...policy, jitter: true }, 3)).toBe(2);
});
