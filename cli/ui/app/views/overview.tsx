import type { VNode } from 'preact';
import type { PageState } from '../../../../ops/page/model.ts';
import { AttentionList, Command } from '../parts/attention.tsx';
import { Badge, Icon } from '../parts/badge.tsx';
import { Section } from '../parts/layout.tsx';
import { RunLink } from '../parts/links.tsx';
import { Age, Moment } from '../parts/time.tsx';
import { useArrival } from '../route.ts';
import { NodeTable } from './tables.tsx';

const TONES = ['bad', 'warning', 'busy', 'good', 'neutral'];
const NODES_SHOWN = 20;

export function Overview({ state }: { state: PageState }): VNode {
  const { name, status, attention, nodes, runs, flags, problem, readAt } = state;
  const [latest] = runs;
  useArrival(`${status.text} · ${name}`);
  const worstFirst = nodes.toSorted(
    (a, b) => TONES.indexOf(a.status.tone) - TONES.indexOf(b.status.tone),
  );
  return (
    <>
      <div class={`headline ${status.tone}`}>
        <h1 aria-live="polite">
          <Icon tone={status.tone} /> {status.text}
        </h1>
        {latest ? (
          <p>
            The latest run, <RunLink to={latest.runId} /> ({latest.scope}), began{' '}
            <Age at={latest.startedAt} />: <Badge status={latest.status} />
          </p>
        ) : (
          !problem && (
            <p class="step">
              <span>Start with:</span> <Command text={`steplake run${flags}`} />
            </p>
          )
        )}
        <p class="quiet">
          As of <Moment at={readAt} />
        </p>
      </div>
      <AttentionList items={attention} />
      {nodes.length > 0 && (
        <Section title="Tables">
          <NodeTable nodes={worstFirst.slice(0, NODES_SHOWN)} />
          {nodes.length > NODES_SHOWN && (
            <p>
              <a href="#/tables">See all {nodes.length}.</a>
            </p>
          )}
        </Section>
      )}
    </>
  );
}
