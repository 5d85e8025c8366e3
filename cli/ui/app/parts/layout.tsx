import type { ComponentChildren, VNode } from 'preact';
import type { Status, Tone } from '../../../../ops/page/model.ts';
import type { Loaded } from '../data.ts';
import { useArrival } from '../route.ts';
import { Badge, Icon } from './badge.tsx';

interface Titled {
  readonly title: string;
  readonly children?: ComponentChildren;
}

export function View({ title, status, children }: Titled & { status?: Status }): VNode {
  useArrival(title);
  return (
    <>
      <h1>
        {title} {status && <Badge status={status} />}
      </h1>
      {children}
    </>
  );
}

export function Section({ title, status, children }: Titled & { status?: Status }): VNode {
  return (
    <section aria-label={title}>
      <h2>
        {title} {status && <Badge status={status} />}
      </h2>
      {children}
    </section>
  );
}

export function Banner({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return (
    <p class={`banner ${tone}`} role={tone === 'neutral' ? 'note' : 'alert'}>
      <Icon tone={tone} />
      <span>{children}</span>
    </p>
  );
}

/** Shows a resource once it has come, and says so if it is out of date. */
export function WhenLoaded<Value>({
  loaded: { value, problem },
  children,
}: {
  loaded: Loaded<Value>;
  children: (value: Value) => VNode;
}): VNode {
  return (
    <>
      {problem && (
        <Banner tone="warning">
          {value ? 'This view could not be updated.' : 'This view cannot be shown.'} {problem}
        </Banner>
      )}
      {value ? children(value) : !problem && <p class="quiet">Loading…</p>}
    </>
  );
}

/** Labels with their values. One without a value is left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([label, value]) =>
          value && (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
