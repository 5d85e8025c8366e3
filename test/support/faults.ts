import { mockClient } from 'aws-sdk-client-mock';
import { onTestFinished, vi } from 'vitest';
import { UNREACHABLE_AWS } from './dynalite.ts';

/** A store whose writes of log entries go through a function, which may fail before or after. */
export function interceptCommits(
  store,
  around: (commit: () => Promise<unknown>, key: string) => Promise<unknown>,
) {
  const create = (key, body) =>
    /_delta_log\/\d+\.json$/.test(key)
      ? around(() => store.create(key, body), key)
      : store.create(key, body);
  return Object.assign(Object.create(store), { create });
}

/** Cuts short the machine's waits of the given lengths, and lists those that it asked for. */
export function skipWaits(...seconds: number[]) {
  const waited: number[] = [];
  const realSetTimeout = setTimeout;
  const spy = vi.spyOn(globalThis, 'setTimeout').mockImplementation((callback, ms, ...rest) => {
    const skipped = seconds.includes(ms / 1000) && new Error().stack.includes('sleep');
    if (skipped) waited.push(ms / 1000);
    return realSetTimeout(callback, skipped ? 0 : ms, ...rest);
  });
  onTestFinished(() => spy.mockRestore());
  return waited;
}

export function gate() {
  let open: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export const until = (condition: () => unknown) =>
  vi.waitUntil(condition, { timeout: 60_000, interval: 20 });

/** Mocks every client of a service for one test. Those that the product makes get a dead endpoint too. */
export function mockService(Client) {
  vi.stubEnv('AWS_ENDPOINT_URL', UNREACHABLE_AWS.endpoint);
  const mock = mockClient(Client);
  onTestFinished(() => {
    mock.restore();
    vi.unstubAllEnvs();
  });
  return mock;
}

/** Sets an environment variable for one test, and for the processes that it starts. */
export function setVariable(name: string, value: string) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}
