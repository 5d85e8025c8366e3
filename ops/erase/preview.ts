import type { Reached } from '../../pipeline/erasure-reach.ts';
import type { ErasurePreview } from '../../pipeline/erasure-report.ts';
import { fateOf, type Rebuilds } from './dependants.ts';
import { type Findings, hasFollowed, type Survey } from './survey.ts';

/** What the operator is asked to confirm. `lossy` has the rebuilds that lose other subjects' rows. */
export function previewOf(
  survey: Survey,
  findings: Findings,
  lossy: Rebuilds['lossy'],
): ErasurePreview {
  const { subject, reached, deliveries, formerTables } = survey.scope;
  const { request } = survey.progress;
  const explain = (one: Reached): string => {
    if (hasFollowed(survey, findings)) return 'it has followed already';
    if (lossy.includes(one.entity.key))
      return 'it is rebuilt, and may lose the history of others for good';
    return fateOf({ ...one, history: undefined }, subject, false).explanation;
  };
  const downstream = [
    ...reached
      .filter(({ isNamed, keeps }) => keeps || !isNamed)
      .map((one) => ({ node: one.entity.key, explanation: explain(one) })),
    ...deliveries.map(({ key, table }) => ({ node: key, explanation: `it follows ${table}` })),
  ];
  return { subject, ids: request.idCount, tables: findings.tables, downstream, formerTables };
}
