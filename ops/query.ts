import { basename, dirname } from 'node:path';
import type { Writable } from 'node:stream';
import { definitionsOf, resolveSql } from '../compiler/inline/resolve-sql.ts';
import { InlineProblem } from '../compiler/inline/tokens.ts';
import { undefinedIfRefused } from '../compiler/refresh/binder.ts';
import { tablesOf } from '../compiler/sql-facts.ts';
import { type SqlNode, SqlParser } from '../compiler/sql-parser.ts';
import { DeltaLog } from '../lambdas/lake/delta-log.ts';
import { Table } from '../lambdas/lake/table.ts';
import { listRuns, RunRecords } from '../lambdas/ledger/run-records.ts';
import { type Encoding, encodeAsText, encodeToFile } from '../lambdas/sql/encode-rows.ts';
import { FileSet } from '../lambdas/sql/file-set.ts';
import { visibleColumns } from '../lambdas/sql/types.ts';
import type { View } from '../lambdas/sql/views.ts';
import { defineEmptyView, defineViews, tableView } from '../lambdas/sql/views.ts';
import { Workspace } from '../lambdas/sql/workspace.ts';
import { FolderExportFiles } from '../lambdas/store/folder-export-files.ts';
import { quarantineOf } from '../lambdas/write/quarantine.ts';
import type { Row } from '../pipeline/definition.ts';
import { PipelineConfigurationError, SqlError } from '../pipeline/errors.ts';
import { type EntityKey, isEntityKey, quarantineName, tableName } from '../pipeline/names.ts';
import { type GivenParams, requireParams } from '../pipeline/params.ts';
import type { Plan } from '../pipeline/plan.ts';
import { identifier, viewName, withVariables } from '../pipeline/sql.ts';
import { didYouMean } from '../pipeline/text.ts';
import type { Deployment } from './deployment.ts';
import { defineProvenanceTable } from './provenance-table.ts';
import { defineRunsTable } from './run-history.ts';

export interface QueryOptions {
  /** A Delta version of the one table that the query reads. */
  readonly version?: number;
  /** Reads every table as it stood at this time. */
  readonly at?: Date;
}

export interface QueryContext extends QueryOptions {
  /** Lets the query use this plan's views and macros. */
  readonly plan?: Plan;
  /** For the parameters in those. */
  readonly params?: GivenParams;
}

export interface QueryResult {
  readonly columns: readonly string[];
  readonly rows: Row[];
}

interface Wanted {
  readonly key: EntityKey;
  readonly quarantine: boolean;
}

const TABLE_NAME = /^(quarantine\.)?(bronze|silver|gold)[._]([a-z][a-z0-9_]*)$/;

const OPS_TABLES = new Map([
  ['ops.runs', defineRunsTable],
  ['ops.provenance', defineProvenanceTable],
]);

/** Runs one query over the tables, their quarantines and those of `ops`. It needs a plan only for views and macros. */
export function queryLake(
  deployment: Deployment,
  sql: string,
  options: QueryContext = {},
): Promise<QueryResult> {
  return withTablesOf(deployment, sql, options, ({ db }, ready) => db.result(ready));
}

/** Writes a query's rows to a stream as they come, as CSV or JSON Lines. It leaves the stream open. */
export function streamQuery(
  deployment: Deployment,
  sql: string,
  options: QueryContext & Encoding,
  stream: Writable,
): Promise<void> {
  return withTablesOf(deployment, sql, options, async ({ db }, ready) => {
    for await (const { text } of encodeAsText(db, ready, options)) {
      const failure = await new Promise<Error | null | undefined>((done) =>
        stream.write(text, done),
      );
      // A reader such as `head` may close the pipe early.
      if ((failure as NodeJS.ErrnoException | undefined)?.code === 'EPIPE') return;
      if (failure) throw failure;
    }
  });
}

/** Replaces a local file with a query's rows in one step, and gives their number. */
export function saveQuery(
  deployment: Deployment,
  sql: string,
  options: QueryContext & Encoding,
  file: string,
): Promise<number> {
  return withTablesOf(deployment, sql, options, async (workspace, ready) => {
    const { path, rows } = await encodeToFile(workspace, ready, options);
    const [folder, name] = [new FolderExportFiles(dirname(file)), basename(file)];
    const staged = await folder.stage(name, path);
    await staged.publish().finally(() => folder.discard(name, staged.id));
    return rows;
  });
}

/** Does some work in a database that has the tables which a query reads. */
async function withTablesOf<Result>(
  deployment: Deployment,
  written: string,
  options: QueryContext,
  work: (workspace: Workspace, sql: string) => Promise<Result>,
): Promise<Result> {
  const { plan, params } = options;
  const { sql, tree } = await SqlParser.use((parser) => readQuery(parser, written, plan));
  const names = [...new Set(tablesOf(tree).map(({ name }) => name))];
  const stored = names.filter(
    (name) => !OPS_TABLES.has(name) && !name.startsWith('information_schema.'),
  );
  const wanted = await Promise.all(stored.map((name) => identify(deployment, name, plan)));
  if (options.version !== undefined && new Set(wanted.map(({ key }) => key)).size !== 1) {
    throw new PipelineConfigurationError(
      'Each table has versions of its own, so --version needs a query of one table.',
      {
        suggestion: 'Use --at to read several at one time.',
      },
    );
  }

  const bindings = plan && requireParams(plan, params);
  return Workspace.use({ folder: deployment.temporaryFolder, bindings }, async (workspace) => {
    for (const name of names) await OPS_TABLES.get(name)?.(workspace, deployment);
    if (wanted.length === 0 && !names.some((name) => OPS_TABLES.has(name)))
      await defineCatalog(workspace, deployment, plan);
    const views: View[] = [];
    for (const { key, quarantine } of wanted) {
      const { store, content } = await versionOf(await Table.open(deployment.lake, key), options);
      if (!content) throw await unknownTable(deployment, tableName(key), plan);
      const held = quarantineOf(workspace, store, content);
      const name = `quarantine.${identifier(quarantineName(key))}`;
      views.push(
        quarantine
          ? { name, files: held, columns: visibleColumns(held.layout.columns) }
          : tableView(key, FileSet.ofRows(workspace, store, content)),
      );
    }
    await defineViews(workspace, views, [sql]);
    return work(workspace, sql);
  });
}

async function readQuery(
  parser: SqlParser,
  sql: string,
  plan: Plan | undefined,
): Promise<{ sql: string; tree: SqlNode }> {
  const parsed = await parser.parse(sql);
  if ('problem' in parsed) throw new SqlError(`The SQL ${parsed.problem}.`);
  const written = { sql, tree: parsed.tree };
  if (!plan) return written;
  return resolveSql(parser, await definitionsOf(parser, plan), written, 'all').catch(
    (error: unknown) => {
      throw error instanceof InlineProblem ? new SqlError(`The SQL ${error.message}.`) : error;
    },
  );
}

async function identify(deployment: Deployment, name: string, plan?: Plan): Promise<Wanted> {
  const [, quarantine, layer, entity] = TABLE_NAME.exec(name) ?? [];
  if (!layer || !name.includes('.')) throw await unknownTable(deployment, name, plan);
  return { key: `${layer}:${entity}` as EntityKey, quarantine: quarantine !== undefined };
}

async function versionOf(latest: Table, { version, at }: QueryOptions): Promise<Table> {
  const newest = latest.snapshot.version;
  const { movedTo } = latest.state;
  if (movedTo && version === undefined && !at) {
    throw new SqlError(`${tableName(latest.key)} was renamed to ${tableName(movedTo)}.`, {
      suggestion: 'Use that name, or --at for the time before.',
    });
  }
  if (!latest.content || (version === undefined && !at)) return latest;
  const wanted = version ?? (await new DeltaLog(latest.store).versionAt(at as Date, newest));
  const table = wanted <= newest ? await latest.at(wanted) : undefined;
  if (table?.content) return table;
  const when = at ? `at ${at.toISOString()}` : `at version ${version}`;
  throw new SqlError(`${tableName(latest.key)} did not exist ${when}.`, {
    suggestion: `Its latest version is ${newest}.`,
  });
}

/** The entities of recent runs. Listing the lake for its tables would mean listing every file. */
async function recentEntities({ ledger }: Deployment): Promise<EntityKey[]> {
  const rosters = await Promise.all(
    (await listRuns(ledger, 20)).map((id) => new RunRecords(ledger, id).roster(1)),
  );
  return [...new Set(rosters.flat().map(({ entity }) => entity))].filter(isEntityKey);
}

/** For `show all tables` and information_schema, which need names and columns but no rows. */
async function defineCatalog(
  workspace: Workspace,
  deployment: Deployment,
  plan?: Plan,
): Promise<void> {
  for (const key of await recentEntities(deployment)) {
    const { content, state } = await Table.open(deployment.lake, key);
    const columns = state.movedTo ? undefined : content?.columns;
    if (columns) await defineEmptyView(workspace.db, key, columns);
  }
  for (const { key, sql } of plan?.views ?? []) {
    // A view whose tables are not built yet has no columns to list, like those tables.
    await workspace.db
      .run(`create or replace view ${viewName(key)} as ${withVariables(sql)}`)
      .catch(undefinedIfRefused);
  }
}

async function unknownTable(deployment: Deployment, name: string, plan?: Plan): Promise<SqlError> {
  const known = (await recentEntities(deployment)).map(tableName);
  const views = plan?.views?.map(({ key }) => tableName(key)) ?? [];
  if (views.includes(name)) return new SqlError(`${name} is a view, and so has no quarantine.`);
  const suggestion =
    known.length === 0 || known.includes(name)
      ? 'No run has built it yet.'
      : didYouMean(name, [...new Set([...known, ...views])]);
  return new SqlError(`There is no table ${name}.`, { suggestion });
}
