// Says in words how a query is refreshed.
import { type EntityKey, tableName } from '../../pipeline/names.ts';
import { listSome } from '../../pipeline/text.ts';
import { CLUSTERED, type SlicePlan, type TotalsPlan } from './plan-refresh.ts';
import { clusteringOf } from './routes.ts';

export function describeWay(plan: SlicePlan | TotalsPlan): string {
  return plan.way === 'slices'
    ? `it recomputes the rows of each ${plan.column} that changed`
    : 'it keeps running totals';
}

/** The changes that cost more than the way suggests. */
export function caveatsOf(plan: SlicePlan | TotalsPlan): string[] {
  const tables = (keys: readonly EntityKey[]): string =>
    listSome([...new Set(keys)].map(tableName));
  const totals = plan.way === 'totals' ? plan : undefined;
  const rereads = (totals?.totals ?? [])
    .flatMap(({ measures }) => measures)
    .filter(({ isReversible }) => !isReversible)
    .map(({ operation }) => operation === 'sum');
  return [
    plan.unfollowed.length > 0 &&
      `A change to ${tables(plan.unfollowed)} recomputes it whole. To avoid that, join it on equal columns of one type.`,
    plan.way === 'slices' &&
      clusteringOf(plan.route) < CLUSTERED &&
      `If every file holds rows of each ${plan.column}, a refresh reads them all. A date or a key avoids that.`,
    totals?.remaining.length &&
      `Each refresh reads all of ${tables(totals.remaining.map(({ table }) => table))}.`,
    rereads.includes(false) && 'A group that loses its minimum or maximum is read again.',
    rereads.includes(true) &&
      'A group that loses a term of a sum of floats is read again. A decimal avoids that.',
  ].filter((caveat) => typeof caveat === 'string');
}
