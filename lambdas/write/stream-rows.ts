// Takes rows through the rules and into Parquet in one pass, with no table of them in between.
// The filter hands the few that fail to JavaScript, which keeps them in a file.
import { appendFileSync } from 'node:fs';
import { BOOLEAN, DuckDBScalarFunction, VARCHAR } from '@duckdb/node-api';
import { SOURCE_FILE } from '../../pipeline/names.ts';
import type { EntityPlan } from '../../pipeline/plan.ts';
import { columnList, identifier, literal } from '../../pipeline/sql.ts';
import type { Content } from '../lake/table-state.ts';
import type { Batch } from '../sql/batch.ts';
import { asGiven } from '../sql/types.ts';
import type { Workspace } from '../sql/workspace.ts';
import { writeRows } from './modes/modes.ts';
import type { Target } from './modes/write-mode.ts';
import { type Checked, tally, verdictSql, verdictsOn } from './rules.ts';
import { rowFiles } from './stored-files.ts';

const FLUSH_AT_CHARACTERS = 2 ** 20;

/** A keyed write reads its rows several times, and an unguarded rule may look at the whole batch. */
export function canStream({ write, rules }: EntityPlan): boolean {
  return (
    (write.mode === 'append' || write.mode === 'overwrite') && rules.every(({ guarded }) => guarded)
  );
}

/** Gives the content with the passing rows in it. `checked` has all the rows, but only what the verdicts and the quarantine need. */
export async function streamRows(
  target: Target,
  entity: EntityPlan,
  incoming: Batch,
): Promise<{ content: Content; checked: Checked }> {
  const { workspace } = target;
  const { db } = workspace;
  const judged = `(${await verdictsOn(db, entity, incoming)})`;
  const kept = [
    SOURCE_FILE,
    ...(entity.timeColumn ? [entity.timeColumn] : []),
    '__unread',
    '__reasons',
    '__raw',
  ];
  const shape = await db.columnsOf(`select ${columnList(kept)} from ${judged}`);

  const failures = new Stash(workspace);
  const passing = `(
    select ${columnList(incoming.columns)}, null as __reasons, false as __deleted from ${judged}
    where case when __reasons is null then true else ${failures.name}(to_json(struct_pack(${columnList(kept)}))::varchar) end)`;
  const uncounted = {
    table: passing,
    columns: incoming.columns,
    rowsRead: 0,
    rowsFailed: 0,
    breaches: [],
  };
  const { content } = await writeRows(target, uncounted, { ties: 'neither', whole: false });

  const failed = await workspace.table(
    'failed',
    failures.query(shape.map(({ name, type }) => `${identifier(name)}: ${literal(String(type))}`)),
  );
  const before = new Set(target.content.files);
  const written = await rowFiles({ ...target, content })
    .where((file) => !before.has(file))
    .scan();
  const warnings = entity.rules.flatMap((rule, index) =>
    rule.severity === 'warn' ? verdictSql(rule, index) : [],
  );
  const table = `(from ${failed} union all by name select ${[SOURCE_FILE, ...warnings]} from (select ${content.columns.map(asGiven)} from ${written}))`;
  return {
    content,
    checked: { table, columns: incoming.columns, ...(await tally(db, entity, table)) },
  };
}

/** A SQL function that keeps the JSON which it is given, and gives false. */
class Stash {
  readonly name: string;
  private readonly path: string;
  private pending = '';
  // DuckDB allocates buffers of twice this size, so it is kept as small as the data allows.
  private largestLineBytes = 2 ** 20;

  constructor(workspace: Workspace) {
    this.name = workspace.newName('stash');
    this.path = workspace.newPath();
    workspace.db.register(
      DuckDBScalarFunction.create({
        name: this.name,
        parameterTypes: [VARCHAR],
        returnType: BOOLEAN,
        volatile: true,
        mainFunction: (_info, input, output) => {
          for (const [row, json] of input.getColumnValues(0).entries()) {
            this.keep(String(json));
            output.setItem(row, false);
          }
          output.flush();
        },
      }),
    );
  }

  query(columns: readonly string[]): string {
    this.flush();
    return `from read_json(${literal(this.path)}, format = 'newline_delimited', hive_partitioning = false,
      maximum_object_size = ${this.largestLineBytes}, columns = { ${columns} })`;
  }

  private keep(json: string): void {
    this.largestLineBytes = Math.max(this.largestLineBytes, json.length * 3);
    this.pending += `${json}\n`;
    if (this.pending.length >= FLUSH_AT_CHARACTERS) this.flush();
  }

  private flush(): void {
    appendFileSync(this.path, this.pending);
    this.pending = '';
  }
}
