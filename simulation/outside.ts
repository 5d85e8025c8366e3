import { join } from 'node:path';
import { Table } from '../lambdas/lake/table.ts';
import type { Content } from '../lambdas/lake/table-state.ts';
import { Backlog } from '../lambdas/ledger/backlog.ts';
import { Inbox } from '../lambdas/ledger/inbox.ts';
import { LmdbLedger } from '../lambdas/ledger/lmdb-ledger.ts';
import type { Peers } from '../lambdas/protocol/peers.ts';
import { FileSet } from '../lambdas/sql/file-set.ts';
import { Workspace } from '../lambdas/sql/workspace.ts';
import { FolderStore } from '../lambdas/store/folder-store.ts';
import type { Deployment } from '../ops/deployment.ts';
import { EffectOperations } from '../ops/effect-operations.ts';
import type { PipelineDefinition } from '../pipeline/definition.ts';
import { fingerprint } from '../pipeline/fingerprint.ts';
import { handoffName } from '../pipeline/handoff-names.ts';
import type { NodeKey } from '../pipeline/names.ts';
import { type HandoffPlan, type Plan, tasksOf } from '../pipeline/plan.ts';
import type { Effect } from '../pipeline/task-definition.ts';
import { ExportTargets } from './export-targets.ts';
import { type Guard, guardLedger, guardStore } from './guards.ts';
import { digest, type Fact } from './observe.ts';

const OPERATOR = { by: 'the simulation', at: new Date(0).toISOString() };

/** Stands in for all that is outside a pipeline: the services of its effects, its exports' targets, and its subscribers. */
export class Outside {
  readonly targets: ExportTargets;
  private readonly performed: { effect: NodeKey; effectId: string }[] = [];
  private subscriber: LmdbLedger | undefined;

  constructor(
    private readonly plan: Plan,
    private readonly stateDir: string,
  ) {
    this.targets = new ExportTargets(plan, stateDir);
  }

  /** The definition, with each effect only noted. Faults strike around that as around any write. */
  definition(declared: PipelineDefinition, guard: Guard): PipelineDefinition {
    const effects = Object.entries(declared.effects ?? {}).map(
      ([name, effect]): [string, Effect] => [
        name,
        {
          ...effect,
          perform: (_row, { effectId }) =>
            guard.write(
              `effect ${name}`,
              async () => void this.performed.push({ effect: `effect:${name}`, effectId }),
            ),
        },
      ],
    );
    return {
      ...declared,
      effects: Object.fromEntries(effects),
      exports: this.targets.standIns(declared, guard),
    };
  }

  peers(guard: Guard): Peers {
    return {
      lakeAt: (location) => guardStore(new FolderStore(location), guard),
      withSubscriber: (_handoff, work) =>
        work({ ledger: guardLedger(this.subscriberLedger(), guard) }),
    };
  }

  /** Does what a person would: looks up each waiting effect, says what happened, and allows a retry. */
  async settleEffects(deployment: Deployment): Promise<void> {
    const operations = await EffectOperations.open(deployment);
    for (const { effectId, status, due } of operations.views) {
      const tookPlace = this.performed.some((one) => one.effectId === effectId);
      if (status === 'ambiguous' && !due)
        await operations.resolve(effectId, tookPlace ? 'succeeded' : 'not-performed', OPERATOR);
    }
    const resolved = await EffectOperations.open(deployment);
    for (const { effectId, status, due, rowChanged } of resolved.views)
      if (status === 'failed-retryable' && !due && !rowChanged)
        await resolved.retry(effectId, OPERATOR);
  }

  async facts(deployment: Deployment): Promise<Fact[]> {
    const facts = tasksOf(this.plan, 'effect').flatMap(({ key: entity, idempotent }): Fact[] => {
      const calls = this.performed
        .filter(({ effect }) => effect === entity)
        .map(({ effectId }) => effectId);
      const ids = [...new Set(calls)].sort();
      return [
        { entity, about: 'keys performed', value: `${ids.length} (${fingerprint(ids, 12)})` },
        { entity, about: 'calls', value: String(idempotent ? ids.length : calls.length) },
      ];
    });
    for (const handoff of tasksOf(this.plan, 'handoff'))
      facts.push(...(await this.handoffFacts(deployment, handoff)));
    return [...facts, ...(await this.targets.facts(deployment))];
  }

  async close(): Promise<void> {
    await this.subscriber?.close();
  }

  /** Every version that was published is admitted once, and can still be read. */
  private async handoffFacts(
    { ledger, lake, temporaryFolder: folder }: Deployment,
    { key: entity }: HandoffPlan,
  ): Promise<Fact[]> {
    const published = await new Backlog(ledger, entity).published();
    const admitted = await new Inbox(this.subscriberLedger(), handoffName(this.plan, entity)).all();
    const rows = await Workspace.use({ folder }, async (workspace) => {
      const digests: string[] = [];
      for (const { table, version } of admitted) {
        const latest = await Table.open(lake, table);
        const content = latest.retains(version)
          ? ((await latest.at(version)).content as Content)
          : undefined;
        digests.push(
          content
            ? await digest(workspace, FileSet.ofRows(workspace, latest.store, content))
            : 'gone',
        );
      }
      return digests;
    });
    return [
      { entity, about: 'handoffs not admitted', value: String(published.length - admitted.length) },
      { entity, about: 'versions admitted', value: rows.join(', ') },
    ];
  }

  private subscriberLedger(): LmdbLedger {
    this.subscriber ??= new LmdbLedger(join(this.stateDir, 'subscriber'));
    return this.subscriber;
  }
}
