import { Table } from '../lambdas/lake/table.ts';
import { FileSet } from '../lambdas/sql/file-set.ts';
import { visibleColumns } from '../lambdas/sql/types.ts';
import { Workspace } from '../lambdas/sql/workspace.ts';
import type { ObjectStore } from '../lambdas/store/object-store.ts';
import { quarantineOf } from '../lambdas/write/quarantine.ts';
import type { Mismatch } from '../pipeline/drill-report.ts';
import { type NodeKey, RUN_ID, SEQ } from '../pipeline/names.ts';
import type { Plan } from '../pipeline/plan.ts';
import { columnList } from '../pipeline/sql.ts';
import { type RunSummary, sumCounts } from '../pipeline/summary.ts';

/** One thing that a faulty run must leave as a clean run does. */
export interface Fact {
  readonly entity: NodeKey;
  readonly about: string;
  readonly value: string;
}

/** Every table and quarantine, as a count and a hash of its rows in any order. */
export function tableFacts(lake: ObjectStore, plan: Plan, folder: string): Promise<Fact[]> {
  return Workspace.use({ folder }, async (workspace) => {
    const facts: Fact[] = [];
    for (const { key: entity } of plan.entities) {
      const { store, content } = await Table.open(lake, entity);
      if (!content) continue;
      facts.push(
        {
          entity,
          about: 'table',
          value: await digest(workspace, FileSet.ofRows(workspace, store, content)),
        },
        {
          entity,
          about: 'quarantine',
          value: await digest(workspace, quarantineOf(workspace, store, content)),
        },
      );
    }
    return facts;
  });
}

export async function digest(workspace: Workspace, files: FileSet): Promise<string> {
  if (files.files.length === 0) return '0 rows';
  // These two say which run and commit wrote a row, and a failure may rightly change that.
  const columns = visibleColumns(files.layout.columns).filter(
    ({ name }) => name !== RUN_ID && name !== SEQ,
  );
  // As 64 bits, because DuckDB sums wider numbers as doubles, and then their order matters.
  const { rows, hash } = await workspace.db.row<{ rows: number; hash: string }>(
    `select count(*) as "rows", hex(sum((md5_number(to_json(row(${columnList(columns)}))::varchar) >> 64)::ubigint))[-12:] as hash from ${await files.scan()}`,
  );
  return `${rows} rows (${hash})`;
}

/** What the runs say that they did, between them. */
export function countFacts(plan: Plan, runs: readonly RunSummary[]): Fact[] {
  const summaries = runs.flatMap(({ entities }) => entities);
  return plan.entities.flatMap(({ key }) =>
    Object.entries(sumCounts(summaries.filter(({ entity }) => entity === key))).map(
      ([about, rows]) => ({ entity: key, about, value: String(rows) }),
    ),
  );
}

export function compare(expected: readonly Fact[], found: readonly Fact[]): Mismatch[] {
  const nameOf = ({ entity, about }: Fact): string => `${entity} ${about}`;
  const [wanted, got] = [expected, found].map(
    (facts) => new Map(facts.map((fact) => [nameOf(fact), fact.value])),
  );
  const all = new Map([...expected, ...found].map((fact) => [nameOf(fact), fact]));
  return [...all]
    .map(([name, { entity, about }]) => ({
      entity,
      about,
      expected: wanted?.get(name) ?? 'nothing',
      found: got?.get(name) ?? 'nothing',
    }))
    .filter((mismatch) => mismatch.expected !== mismatch.found);
}
