// An execution fails at 25,000 history events, and no handler can see how many it has. So each
// reserves what it is about to cause, and when that is refused the pass moves to a new execution.
import { fingerprint } from '../../pipeline/fingerprint.ts';
import type { WorkItem } from '../../pipeline/payloads.ts';
import { update } from '../ledger/ledger.ts';
import type { Pass } from './pass.ts';
import type { Services } from './services.ts';

// The remaining events are kept for a last call of each item, for throttled calls, and for the
// final states and their redrives.
const RESERVABLE = 21_000;

/** The most that each of these writes to the history. */
export const EVENTS = { wave: 11, item: 13, furtherCall: 11, retry: 3, settle: 5 } as const;
const CALLS_PER_RESERVATION = 5;

/**
 * After one refusal, every later request is refused. An execution's first request is always
 * granted.
 */
export async function reserveEvents(
  { ledger, historyLimit = RESERVABLE }: Services,
  { records, executionId }: Pass,
  events: number,
): Promise<boolean> {
  let granted = false;
  await update<{ reserved: number }>(
    ledger,
    records.key(`history#${fingerprint(executionId)}`),
    (record) => {
      granted = !record || record.reserved + events <= historyLimit;
      return { reserved: (record?.reserved ?? 0) + events };
    },
  );
  return granted;
}

/**
 * Reserves history events for an item's next call. If there is no room, the item finishes any
 * retry wait and leaves the Map unsettled, and the next execution hands it out again.
 */
export async function withinHistory(
  services: Services,
  pass: Pass,
  item: WorkItem,
  call: () => Promise<WorkItem>,
): Promise<WorkItem> {
  if (item.credit < 0) return { ...item, next: 'done' };
  const next = await call();
  if (next.next === 'done') return next;

  const cost = EVENTS.furtherCall + ('caught' in item ? EVENTS.settle : 0);
  if (item.credit >= cost) return { ...next, credit: item.credit - cost };
  const bought = CALLS_PER_RESERVATION * EVENTS.furtherCall;
  if (await reserveEvents(services, pass, bought))
    return { ...next, credit: item.credit + bought - cost };
  return next.next === 'wait' ? { ...next, credit: -1 } : { ...next, next: 'done' };
}
