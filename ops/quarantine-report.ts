import { currentTables, openCurrent } from '../lambdas/lake/rename.ts';
import { Sensitivities } from '../lambdas/lineage/sensitivity.ts';
import { Workspace } from '../lambdas/sql/workspace.ts';
import { isAboutTheRow, quarantineOf } from '../lambdas/write/quarantine.ts';
import type { Row } from '../pipeline/definition.ts';
import type { EntityKey } from '../pipeline/names.ts';
import { bindParams } from '../pipeline/params.ts';
import type { EntityPlan, Plan } from '../pipeline/plan.ts';
import { shownRow } from '../pipeline/sensitive.ts';
import type { Deployment } from './deployment.ts';

export interface HeldRows {
  readonly entity: EntityKey;
  readonly reason: string;
  /** A row with several reasons counts under each. */
  readonly rows: number;
  readonly samples: readonly Row[];
}

export interface QuarantineOptions {
  readonly showSensitive?: boolean;
  /** The deployment's, if the caller has it, which spares compiling it again. */
  readonly plan?: Plan;
}

const SAMPLES = 3;

/** Each reason for which the entities hold rows back, the commonest first. */
export async function quarantineReport(
  deployment: Deployment,
  entities: readonly EntityPlan[],
  { showSensitive = false, plan: compiled }: QuarantineOptions = {},
): Promise<HeldRows[]> {
  const { lake, temporaryFolder: folder } = deployment;
  const plan = compiled ?? (await deployment.plan());
  const table = currentTables(lake, plan);
  return Workspace.use({ folder, bindings: bindParams(plan) }, async (workspace) => {
    const sensitivities = new Sensitivities(workspace, { plan, table });
    const report: HeldRows[] = [];
    for (const { key: entity, renamedFrom } of entities) {
      const { store, content } = await openCurrent(lake, { key: entity, renamedFrom });
      if (!content?.quarantine.length) continue;
      const withheld = showSensitive ? undefined : await sensitivities.of(entity);
      const reasons = await workspace.db.rows<Omit<HeldRows, 'entity'>>(`
        select __reason as reason, count(*) as "rows", max_by(__held, __held._seq, ${SAMPLES}) as samples
        from (select __held, unnest(_reasons) as __reason from ${await quarantineOf(workspace, store, content).scan()} as __held)
        group by 1 order by 2 desc, 1`);
      report.push(
        ...reasons.map(({ reason, rows, samples }) => ({
          entity,
          reason,
          rows,
          samples: samples.map((row) => shownRow(withheld, brief(row))),
        })),
      );
    }
    return report;
  });
}

function brief(row: Row): Row {
  const shown = ([name, value]: [string, unknown]): boolean =>
    isAboutTheRow(name)
      ? ['_origin', '_line', '_raw'].includes(name) && value !== null
      : !row.__unread;
  return Object.fromEntries(Object.entries(row).filter(shown));
}
