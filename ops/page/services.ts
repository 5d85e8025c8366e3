// What the pipeline depends on outside itself: effects' targets, circuits, subscribers and engines.

import { hasLabels, isPlaced } from '../../lambdas/run/engines/placement.ts';
import { groupBy } from '../../pipeline/group-by.ts';
import { nodeOf, type Plan, planNodes } from '../../pipeline/plan.ts';
import { count, shellWord } from '../../pipeline/text.ts';
import { listCircuits } from '../circuits.ts';
import type { Deployment } from '../deployment.ts';
import { EffectOperations } from '../effect-operations.ts';
import { type EffectView, isSettled } from '../effect-views.ts';
import { listEngines } from '../engine-list.ts';
import { type HandoffView, isPending, listHandoffs } from '../handoffs.ts';
import type { Attention, EffectsView, EnginesView } from './model.ts';

const KEYS_SHOWN = 200;

export function hasEffects(plan: Plan): boolean {
  return planNodes(plan).some(
    (node) =>
      node.dependency ||
      node.kind === 'effect' ||
      node.kind === 'handoff' ||
      (node.kind === 'entity' && node.source.kind === 'handoff'),
  );
}

export async function readEffects(deployment: Deployment, plan: Plan): Promise<EffectsView> {
  const { views, problems } = await EffectOperations.open(deployment, plan);
  const unsettled = views.filter((view) => !isSettled(view));
  const alike = groupBy(views, ({ effect, status }) => `${effect} ${status}`);
  return {
    tallies: [...alike.values()].map((group) => {
      const { effect, status } = group[0] as EffectView;
      return { effect, status, keys: group.length };
    }),
    keys: unsettled
      .sort((a, b) => Number(needsDecision(b)) - Number(needsDecision(a)))
      .slice(0, KEYS_SHOWN),
    unsettled: unsettled.length,
    problems,
    circuits: await listCircuits(deployment.ledger, plan),
    handoffs: await listHandoffs(deployment, { plan }),
  };
}

function needsDecision({ status, due }: EffectView): boolean {
  return !due && (status === 'ambiguous' || status === 'failed-retryable');
}

const PENDING_HANDOFF = { to: 'its subscriber has not been sent', from: 'it has not taken' };

export function effectsAttention(view: EffectsView, plan: Plan, flags: string): Attention[] {
  const { keys, problems, circuits, handoffs } = view;
  const warning = { level: 'warning', details: [], steps: [], view: 'effects' } as const;
  const undecided = groupBy(keys.filter(needsDecision), ({ effect }) => effect);
  // No run would deliver or take the versions of a disabled node.
  const pending = groupBy(
    handoffs.filter((handoff) => isPending(handoff) && nodeOf(plan, handoff.node)?.enabled),
    ({ node }) => node,
  );
  return [
    ...problems.map((problem) => ({
      ...warning,
      title: "An effect's keys cannot be listed",
      details: [problem],
    })),
    ...[...undecided.keys()].map((effect) => ({
      ...warning,
      title: `${effect} has keys that wait for your decision`,
      steps: [{ why: 'List them, with the choices', command: `steplake effects list${flags}` }],
      nodes: [effect],
    })),
    ...circuits
      .filter(({ state }) => state === 'open')
      .map(({ dependency, failures, usedBy }) => ({
        ...warning,
        title: `The circuit of ${dependency} is open, after ${count(failures, 'failure')} in a row`,
        steps: [
          {
            why: 'To call it again before the cool-down ends',
            command: `steplake circuits reset${flags} ${shellWord(dependency)}`,
          },
        ],
        nodes: usedBy,
      })),
    ...[...pending].map(([node, versions]) => ({
      ...warning,
      title: `${node} has ${count(versions.length, 'version')} that ${PENDING_HANDOFF[(versions[0] as HandoffView).direction]}`,
      details: versions.flatMap(({ error }) => error ?? []).slice(-1),
      steps: [{ why: 'The next run goes on with it', command: `steplake run${flags}` }],
      nodes: [node],
    })),
  ];
}

export async function readEngines({ ledger }: Deployment, plan: Plan): Promise<EnginesView> {
  return {
    engines: await listEngines(ledger, plan),
    placed: plan.entities
      .filter(isPlaced)
      .filter(({ enabled }) => enabled)
      .map(({ key, placement }) => ({ key, labels: placement.labels })),
  };
}

export function enginesAttention({ engines, placed }: EnginesView, flags: string): Attention[] {
  const atWork = engines.filter(({ status }) => status === 'ready' || status === 'busy');
  const homeless = placed.filter((entity) => !atWork.some((engine) => hasLabels(engine, entity)));
  return [...groupBy(homeless, ({ labels }) => labels.join())].map(([labels, entities]) => ({
    level: 'warning',
    title: `No up-to-date engine has the labels ${labels}`,
    details: [],
    steps: [{ why: 'Start one', command: `steplake engine${flags} --labels ${shellWord(labels)}` }],
    nodes: entities.map(({ key }) => key),
    view: 'engines',
  }));
}
