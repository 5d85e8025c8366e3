import { nodesOf, SqlParser } from '../../compiler/sql-parser.ts';
import { truncate } from '../../pipeline/error-record.ts';
import type { EntityPlan, Plan } from '../../pipeline/plan.ts';
import type { Deployment } from '../deployment.ts';
import { quarantineReport } from '../quarantine-report.ts';
import type { QuarantineGroup } from './model.ts';

const MAX_VALUE_LENGTH = 2000;

/** An entity's quarantined rows by reason, with the values that each reason is about marked. */
export async function quarantineOf(
  deployment: Deployment,
  plan: Plan,
  entity: EntityPlan,
): Promise<QuarantineGroup[]> {
  const report = await quarantineReport(deployment, [entity], { plan });
  const groups = report.map(async ({ reason, rows, samples }) => {
    const rule = entity.rules.find(({ name }) => name === reason);
    const named = rule ? await namesIn(rule.sql) : [];
    // A value that could not be typed or stored gives a reason that starts with its column's name.
    const fails = (name: string): boolean =>
      rule ? named.includes(name.toLowerCase()) : name === '_raw' || reason.startsWith(`${name}: `);
    return {
      reason,
      rows,
      samples: samples.map((row) =>
        Object.entries(row).map(([name, value]) => ({
          name,
          text: value === null ? null : truncate(String(value), MAX_VALUE_LENGTH),
          fails: fails(name),
        })),
      ),
    };
  });
  return Promise.all(groups);
}

/** A rule in Spark's dialect may not parse, and then marks nothing. */
async function namesIn(condition: string): Promise<string[]> {
  const parsed = await SqlParser.use((parser) => parser.parse(`select (${condition}\n)`));
  return nodesOf('tree' in parsed && parsed.tree)
    .flatMap((node) => (node.class === 'COLUMN_REF' ? (node.column_names ?? []) : []))
    .map((name) => name.toLowerCase());
}
