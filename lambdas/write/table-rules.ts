import { messageOf, truncate } from '../../pipeline/error-record.ts';
import { SqlError } from '../../pipeline/errors.ts';
import type { EntityPlan, TableRulePlan } from '../../pipeline/plan.ts';
import { count } from '../../pipeline/text.ts';
import type { Workspace } from '../sql/workspace.ts';

export interface Breach {
  readonly rule: TableRulePlan;
  readonly message: string;
}

/** Runs an entity's table rules. Its own name must already stand for the table to be. */
export async function findBreaches(workspace: Workspace, entity: EntityPlan): Promise<Breach[]> {
  const breaches: Breach[] = [];
  for (const rule of entity.tableRules) {
    const offending = await workspace.table('offending', rule.sql).catch((error: unknown) => {
      throw error instanceof SqlError
        ? new SqlError(`Table rule ${rule.name}: ${messageOf(error)}`)
        : error;
    });
    const rows = await workspace.db.count(offending);
    if (rows === 0) continue;
    const sample = await workspace.db.rows(`from ${offending} order by all limit 3`);
    breaches.push(toBreach(rule, rows, sample));
  }
  return breaches;
}

export function toBreach(rule: TableRulePlan, findings: number, sample: readonly object[]): Breach {
  const shown = truncate(sample.map((row) => JSON.stringify(row)).join(', '), 600);
  return {
    rule,
    message: `Table rule ${rule.name} does not hold (${count(findings, 'finding')}): ${shown}`,
  };
}
