import type { Notice } from '../../../pipeline/health.ts';
import type { Database } from '../../sql/database.ts';
import { type AlertPlan, evaluationsSql } from './fusion.ts';
import { bandAt } from './standing.ts';
import { type AlertState, HOUR_MS, iso } from './state.ts';

interface RuleEvaluation {
  readonly start: number;
  readonly value: number;
  readonly rank: number;
  readonly suspended: boolean;
  readonly holds: boolean;
}

/**
 * Evaluates an alert rule in each window from a given time. It fires once, at the start of each
 * episode.
 */
export async function followRule(
  db: Database,
  rule: AlertPlan,
  fused: string,
  before: AlertState | undefined,
  span: { from: number; now: number },
): Promise<{ state: AlertState; notices: Notice[] }> {
  const evaluations = await db.rows<RuleEvaluation>(`
    from (${evaluationsSql(rule, fused)}) where start >= ${span.from}
    qualify holds or lag(holds, 1, true) over (order by start) order by start`);

  const { name, severity } = rule;
  const notices: Notice[] = [];
  const held = [...(before?.held ?? [])];
  let open = before?.open;
  for (const { start, value, rank, suspended, holds } of evaluations) {
    const confidence = bandAt(rank);
    const fired = holds && !open && !suspended;
    if (holds) held.push({ at: start, fired });
    if (fired) notices.push({ ...ruleNotice(rule, start, value), confidence });
    open =
      holds && (open || fired)
        ? { rule: name, severity, since: open?.since ?? iso(start), confidence }
        : undefined;
  }
  return {
    state: { rule: name, open, held: held.filter(({ at }) => at >= span.now - HOUR_MS) },
    notices,
  };
}

export function ruleNotice(
  { name, type, when, severity }: AlertPlan,
  start: number,
  value: number,
): Notice {
  const at = iso(start);
  return {
    id: `rule/${name}/${at}`,
    kind: 'rule',
    subject: name,
    severity,
    at,
    text: `${name}: ${type} was ${Number(value.toPrecision(6))} in the window from ${at} (${when}).`,
  };
}
