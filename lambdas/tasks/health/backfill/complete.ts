import type { Backfill, BackfillResult, FoundAlert, Notice } from '../../../../pipeline/health.ts';
import { count } from '../../../../pipeline/text.ts';
import type { Table } from '../../../lake/table.ts';
import { ruleNotice } from '../alert-episodes.ts';
import type { FeedsContext } from '../feeds-context.ts';
import { evaluationsSql, fuse } from '../fusion.ts';
import { describeBackfill, type Occurrence } from '../provenance.ts';
import { loadRows, pointsOf } from '../readings.ts';
import { staleFlags } from '../standing.ts';
import type { FeedsState, SourceState } from '../state.ts';

const RETROACTIVE_REMEMBERED = 500;
const ALERTS_KEPT = 20;

interface Finding {
  readonly alert: FoundAlert;
  readonly notice: Notice;
}

type Entered = Backfill & { readonly result: BackfillResult };

/** Closes the backfills that have entered. They are judged together, as they may share an outage. */
export async function completeEntered(context: FeedsContext, table: Table): Promise<void> {
  let completed: Backfill[] = [];
  let occurrences: Occurrence[] = [];
  await context.journal.amend(context.author, async (state) => {
    const entered = state.backfills.filter(
      (one): one is Entered => one.status === 'admitted' && one.result !== undefined,
    );
    [completed, occurrences] = [[], entered.flatMap(conflictsOf)];
    if (entered.length === 0 || !state.feeds) return undefined;

    const notices: Notice[] = [];
    for (const backfill of entered) {
      const known = [...state.retroactive, ...notices.map(({ id }) => id)];
      const found = (await missedAlerts(context, table, state.feeds, backfill)).filter(
        ({ notice }) => !known.includes(notice.id),
      );
      notices.push(...found.map(({ notice }) => notice));
      completed.push({
        ...backfill,
        status: 'completed',
        completedAt: context.author.at,
        result: { ...backfill.result, alertsFound: found.length, alerts: toKeep(found) },
      });
    }
    const backfills = state.backfills.map(
      (backfill) => completed.find(({ id }) => id === backfill.id) ?? backfill,
    );
    const retroactive = [...state.retroactive, ...notices.map(({ id }) => id)].slice(
      -RETROACTIVE_REMEMBERED,
    );
    return { state: { ...state, backfills, retroactive }, notices, occurrences };
  });
  for (const { detail = '' } of occurrences) context.warn(`${detail}.`);
  for (const backfill of completed)
    context.log({
      level: 'info',
      message: `backfill ${backfill.id} completed: ${describeBackfill(backfill)}`,
    });
}

function conflictsOf({
  id,
  source,
  result: { conflicts, conflictExamples },
}: Entered): Occurrence[] {
  if (conflicts === 0) return [];
  const examples = conflictExamples
    .map(({ at, kept, dropped }) => `${at}: kept ${kept}, dropped ${dropped}`)
    .join('; ');
  return [
    {
      kind: 'conflict',
      subject: source,
      detail: `Backfill ${id} had another value for ${count(conflicts, 'reading')}; the one stored first stands (${examples})`,
    },
  ];
}

/** The high and critical episodes in the gap that the live view, without these rows, did not have. */
async function missedAlerts(
  { workspace, feeds }: FeedsContext,
  table: Table,
  state: FeedsState,
  backfill: Backfill,
): Promise<Finding[]> {
  const type = feeds.sources.find(({ id }) => id === backfill.source)?.type;
  const rules = feeds.alerts.filter(
    (rule) => rule.type === type && (rule.severity === 'high' || rule.severity === 'critical'),
  );
  if (rules.length === 0) return [];

  const length = feeds.windowSeconds * 1000;
  const [from, to] = [Date.parse(backfill.from), Date.parse(backfill.to)];
  // With the windows around the gap, which show whether an episode was known already.
  const margin =
    2 * length +
    feeds.thresholds.offline.intervals *
      1000 *
      Math.max(...feeds.sources.map(({ everySeconds }) => everySeconds));
  const end = Math.min(Math.ceil(to + margin), Date.parse(state.judged?.to ?? state.asOf));
  const rows = await loadRows(workspace, feeds, table, {
    from: Math.floor(from - margin),
    to: end,
  });
  const whole = await fuse(
    workspace,
    feeds,
    pointsOf(rows),
    state.sources.map(withoutSilence),
    end + length,
  );
  const live = await fuse(workspace, feeds, pointsOf(rows, 'live'), state.sources, end + length);

  const findings: Finding[] = [];
  for (const rule of rules) {
    const episodes = await workspace.db.rows<{ start: number; value: number }>(`
      select min(start) as start, arg_min(value, start) as value from (
        select start, whole.value, whole.holds, live.holds and not live.suspended as was_seen,
          count(*) filter (not whole.holds) over (order by start) as episode
        from (${evaluationsSql(rule, whole)}) as whole left join (${evaluationsSql(rule, live)}) as live using (start))
      where holds group by episode
      having bool_or(was_seen) is not true and max(start) + ${length} > ${from} and min(start) < ${to} order by 1`);
    for (const { start, value } of episodes) {
      const { id, text, ...notice } = ruleNotice(rule, start, value);
      findings.push({
        alert: { rule: rule.name, severity: rule.severity, at: notice.at, value },
        notice: {
          ...notice,
          id: `${id}/retroactive`,
          severity: 'informational',
          retroactive: true,
          text: `Found by backfill, and would have been ${rule.severity}: ${text}`,
        },
      });
    }
  }
  return findings;
}

function toKeep(findings: readonly Finding[]): FoundAlert[] | undefined {
  if (findings.length === 0) return undefined;
  const urgency = ({ severity }: FoundAlert): number => Number(severity === 'critical');
  return findings
    .map(({ alert }) => alert)
    .sort((a, b) => urgency(b) - urgency(a))
    .slice(0, ALERTS_KEPT);
}

function withoutSilence(source: SourceState): SourceState {
  return { ...source, flags: staleFlags(source) };
}
