import type { VNode } from 'preact';
import type { AttemptLine, PageState, PassView, WorkLine } from '../../../../ops/page/model.ts';
import { count, formatCount } from '../../../../pipeline/text.ts';
import { formatSeconds } from '../../../display/format.ts';
import { useResource } from '../data.ts';
import { AttentionList } from '../parts/attention.tsx';
import { Badge } from '../parts/badge.tsx';
import { countColumns } from '../parts/counts.ts';
import { DataTable } from '../parts/data-table.tsx';
import { ErrorText } from '../parts/error-text.tsx';
import { Banner, Facts, Section, View, WhenLoaded } from '../parts/layout.tsx';
import { NodeLink } from '../parts/links.tsx';
import { Age, Moment } from '../parts/time.tsx';
import { runHref } from '../route.ts';

export function Run({ state, runId }: { state: PageState; runId: string }): VNode {
  const [latest] = state.runs;
  return (
    <WhenLoaded loaded={useResource(`runs/${runId}`)}>
      {(run) => (
        <View title={`Run ${run.runId}`} status={run.status}>
          {latest && latest.startedAt > run.startedAt && (
            <Banner tone="warning">
              This is an old run, from <Age at={run.startedAt} />. It does not show the present
              state. Go to <a href={runHref(latest.runId)}>the latest run</a> or{' '}
              <a href="#/">the overview</a>.
            </Banner>
          )}
          {run.isTrial && (
            <Banner tone="neutral">
              This run was a trial in validate mode. It stored nothing, and its counts say what a
              full refresh would have stored.
            </Banner>
          )}
          <Facts
            facts={{
              Mode: run.scope,
              Started: <Moment at={run.startedAt} />,
              'Logical time': <Moment at={run.asOf} />,
              Time: `${formatSeconds(run.seconds)} in ${count(run.passes.length, 'pass', 'passes')}`,
              Rows: `${formatCount(run.counts.rowsRead)} read, ${formatCount(run.counts.rowsWritten)} written, ${formatCount(run.counts.rowsQuarantined)} quarantined`,
            }}
          />
          <AttentionList
            items={state.attention
              .filter((item) => item.runId === run.runId && item.steps.length > 0)
              .map((item) => ({ ...item, error: undefined, runId: undefined }))}
          />
          {run.passes.map((pass) => (
            <Pass key={pass.number} pass={pass} passes={run.passes.length} />
          ))}
        </View>
      )}
    </WhenLoaded>
  );
}

function Pass({ pass, passes }: { pass: PassView; passes: number }): VNode {
  const { number, status, startedAt, seconds, error, note, work } = pass;
  return (
    <Section title={`Pass ${number} of ${passes}`} status={status}>
      <p class="quiet">
        It began at <Moment at={startedAt} />, and {status.tone === 'busy' ? 'has taken' : 'took'}{' '}
        {formatSeconds(seconds)}. {number > 1 && "Its row counts include the earlier passes' rows."}{' '}
        {note}
      </p>
      {error && <ErrorText error={error} />}
      <DataTable
        rows={work}
        keyOf={({ key }) => key}
        below={storyOf}
        columns={[
          { title: 'Name', kind: 'wide', cell: ({ key }) => <NodeLink to={key} /> },
          { title: 'Status', cell: (line) => <Badge status={line.status} /> },
          {
            title: 'Attempts',
            kind: 'number',
            cell: ({ attempts }) => attempts.length || undefined,
          },
          ...countColumns(({ counts }: WorkLine) => counts),
          {
            title: 'Time',
            kind: 'number',
            cell: (line) => line.seconds !== undefined && formatSeconds(line.seconds),
          },
          {
            title: 'Timeline',
            kind: 'wide',
            cell: (line) => line.attempts.length > 0 && <Timeline line={line} pass={pass} />,
          },
        ]}
      />
    </Section>
  );
}

/** Attempts are listed unless there was only one, and it did not fail. */
function storyOf({ note, attempts, error, warnings, status }: WorkLine): VNode | undefined {
  const listed = attempts.length > 1 || attempts[0]?.error ? attempts : [];
  if (!note && !error && warnings.length + listed.length === 0) return undefined;
  return (
    <>
      {listed.map((attempt) => (
        <div key={attempt.number} class="attempt">
          <p>
            Attempt {attempt.number} began at <Moment at={attempt.startedAt} />
            {endOf(attempt, attempt === listed.at(-1) && status.text.startsWith('succeeded'))}
          </p>
          {attempt.error && <ErrorText error={attempt.error} />}
        </div>
      ))}
      {error && <ErrorText error={error} />}
      {[note, ...warnings.map((warning) => `Warning: ${warning}`)].map(
        (text) =>
          text && (
            <p key={text} class="text">
              {text}
            </p>
          ),
      )}
    </>
  );
}

function endOf({ startedAt, finishedAt, error }: AttemptLine, hasSucceeded: boolean): string {
  if (!finishedAt) return '.';
  const verb = error ? 'failed' : hasSucceeded ? 'succeeded' : 'ended';
  return `, and ${verb} after ${formatSeconds((Date.parse(finishedAt) - Date.parse(startedAt)) / 1000)}.`;
}

/** The rows above and below say the same in words. */
function Timeline({ line: { attempts, status }, pass }: { line: WorkLine; pass: PassView }): VNode {
  const percentAt = (time: string | undefined): number =>
    time
      ? Math.min(100, (Date.parse(time) - Date.parse(pass.startedAt)) / 10 / (pass.seconds || 1))
      : 100;
  const failedTone = status.tone === 'bad' ? 'bad' : 'warning';
  return (
    <div class="timeline" aria-hidden="true">
      {attempts.map(({ number, startedAt, finishedAt, error }) => (
        <span
          key={number}
          class={error ? `failed ${failedTone}` : status.tone}
          style={{
            left: `${percentAt(startedAt)}%`,
            width: `${percentAt(finishedAt) - percentAt(startedAt)}%`,
          }}
        />
      ))}
    </div>
  );
}
