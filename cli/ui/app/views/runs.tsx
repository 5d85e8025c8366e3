import type { VNode } from 'preact';
import type { PageState, RunLine } from '../../../../ops/page/model.ts';
import { formatSeconds } from '../../../display/format.ts';
import { Badge } from '../parts/badge.tsx';
import { countColumns } from '../parts/counts.ts';
import { DataTable } from '../parts/data-table.tsx';
import { View } from '../parts/layout.tsx';
import { RunLink } from '../parts/links.tsx';
import { Moment } from '../parts/time.tsx';

export function Runs({ state: { runs } }: { state: PageState }): VNode {
  return (
    <View title="Runs">
      {runs.length === 0 ? (
        <p>The pipeline has not run yet.</p>
      ) : (
        <DataTable
          rows={runs}
          keyOf={({ runId }) => runId}
          columns={[
            {
              title: 'Run',
              kind: 'wide',
              cell: ({ runId, scope }) => (
                <>
                  <RunLink to={runId} />
                  <div class="quiet">{scope}</div>
                </>
              ),
            },
            {
              title: 'Status',
              cell: ({ status, passes }) => (
                <>
                  <Badge status={status} />
                  {passes.length > 1 && (
                    <div class="quiet">
                      {passes.length} passes: {passes.join(', then ')}
                    </div>
                  )}
                </>
              ),
            },
            { title: 'Started', cell: ({ startedAt }) => <Moment at={startedAt} /> },
            { title: 'Time', kind: 'number', cell: ({ seconds }) => formatSeconds(seconds) },
            ...countColumns(storedBy),
          ]}
        />
      )}
    </View>
  );
}

/** A trial's counts are of what it would have stored. */
function storedBy({ isTrial, counts }: RunLine): RunLine['counts'] {
  return isTrial ? { ...counts, rowsWritten: 0, rowsQuarantined: 0 } : counts;
}
