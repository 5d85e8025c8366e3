import type { VNode } from 'preact';
import type { QuarantineGroup, SampleValue } from '../../../../ops/page/model.ts';
import { count } from '../../../../pipeline/text.ts';
import { printable } from '../../../display/printable.ts';
import { Section } from '../parts/layout.tsx';

export function Quarantine({ groups }: { groups: readonly QuarantineGroup[] }): VNode {
  return (
    <Section title="Quarantine">
      {groups.map(({ reason, rows, samples }) => (
        <div key={reason} class="reason">
          <h3>
            {printable(reason)}{' '}
            <span class="quiet">
              {count(rows, 'row')}
              {rows > samples.length && `, of which these are ${samples.length} recent ones`}
            </span>
          </h3>
          <div class="samples">
            {samples.map((sample, index) => (
              <dl key={index} class="sample">
                {sample.map((value) => (
                  <Value key={value.name} value={value} />
                ))}
              </dl>
            ))}
          </div>
        </div>
      ))}
    </Section>
  );
}

function Value({ value: { name, text, fails } }: { value: SampleValue }): VNode {
  const shown = text ? <code>{printable(text)}</code> : <i>{text === null ? 'null' : 'empty'}</i>;
  return (
    <div>
      <dt>{name}</dt>
      <dd>
        {fails ? <mark>{shown}</mark> : shown} {fails && <span class="fails">← fails</span>}
      </dd>
    </div>
  );
}
