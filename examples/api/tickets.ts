import { defineBronze, PermanentError, RetryAfterError } from 'steplake';
import type { params } from './params.ts';

export const tickets = defineBronze<typeof params>({
  description: "Every ticket in the vendor's helpdesk",
  async *extract({ cursor, from, to, params, secret, signal, log }) {
    const headers = { Authorization: `Bearer ${await secret('HELPDESK_TOKEN')}` };
    const url = new URL('/tickets', params.url);
    if (from) url.searchParams.set('from', from.toISOString());
    if (to) url.searchParams.set('to', to.toISOString());

    for (let after = Number(cursor ?? 0); ; ) {
      url.searchParams.set('after', String(after));
      const rows = await readPage(await fetch(url, { headers, signal }));
      const last = rows.at(-1);
      if (!last) return;
      log('fetched %d tickets after %d', rows.length, after);
      after = last.id;
      yield { rows, cursor: after };
    }
  },
  columns: { id: 'bigint', priority: 'string', opened_at: 'timestamp' },
  rules: { has_id: 'id is not null' },
  timeColumn: 'opened_at',
  retry: { attempts: 6, baseWaitSeconds: 0.1 },
  // Each page is committed, so a throttled attempt loses none.
  step: { maxPages: 1 },
});

async function readPage(response: Response): Promise<{ id: number }[]> {
  if (response.ok) return (await response.json()) as { id: number }[];
  if (response.status === 401) throw new PermanentError('The helpdesk refused the token.');
  throw new RetryAfterError(`The helpdesk answered ${response.status}.`, {
    retryAfter: response.headers.get('retry-after'),
  });
}
