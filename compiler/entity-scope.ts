import {
  type EntityKey,
  FEEDS,
  isEntityKey,
  keyOfTable,
  type NodeKey,
  splitKey,
  tableName,
} from '../pipeline/names.ts';
import { mentionsIn } from '../pipeline/spark-sql.ts';
import { enclosed } from '../pipeline/sql.ts';
import { didYouMean } from '../pipeline/text.ts';
import { hiddenReadOf, parametersOf, tablesOf } from './sql-facts.ts';
import { lineAt, type SqlNode, type SqlParser } from './sql-parser.ts';

export interface Analysed {
  /** Empty when the SQL did not parse. */
  readonly tree: SqlNode;
  readonly reads: readonly EntityKey[];
}

/** What the entities of one pipeline can refer to. */
export interface Surroundings {
  readonly entities: ReadonlySet<EntityKey>;
  /** The former key of each renamed entity. */
  readonly renames: ReadonlyMap<EntityKey, EntityKey>;
  /** With `stage` among them. */
  readonly params: readonly string[];
  /** The pipeline file's. */
  readonly folder: string;
  readonly parser: SqlParser;
}

/** Resolves the names and SQL of one entity, and collects its problems, each with its place. */
export class EntityScope<Key extends NodeKey = EntityKey> {
  readonly problems: string[] = [];
  /** The parameters that its SQL has named so far. */
  readonly paramsUsed = new Set<string>();

  constructor(
    readonly key: Key,
    readonly around: Surroundings,
  ) {}

  refuse(option: string, problem: string): void {
    const { key } = this;
    const place = isEntityKey(key)
      ? tableName(key)
      : key === FEEDS
        ? 'feeds'
        : key.replace(':', 's.');
    this.problems.push(`${place}.${option} ${problem}`);
  }

  resolve(option: string, table: string, where: string = ''): EntityKey[] {
    const key = keyOfTable(table);
    const { entities, renames } = this.around;
    if (entities.has(key)) return [key];
    const sameName = [...entities].filter(
      (other) =>
        renames.get(other) === key ||
        (other !== this.key && splitKey(other).name === table.split('.').at(-1)),
    );
    const remedy =
      sameName.length > 0
        ? `Did you mean ${sameName.map(tableName).join(' or ')}?`
        : didYouMean(table, [...entities].map(tableName));
    this.refuse(option, `reads the unknown table ${table}${where}. ${remedy}`);
    return [];
  }

  async query(option: string, sql: string, file?: string): Promise<Analysed> {
    const parsed = await this.around.parser.parse(sql, file);
    if ('problem' in parsed) {
      this.refuse(option, parsed.problem);
      return { tree: {}, reads: [] };
    }
    const hidden = hiddenReadOf(parsed.tree);
    if (hidden)
      this.refuse(
        option,
        `calls ${hidden}, but SQL reads only tables; declare the files in bronze, and name that table`,
      );
    const reads = tablesOf(parsed.tree).flatMap(({ name, offset }) =>
      this.resolve(option, name, lineAt(sql, offset, file)),
    );
    for (const { name, offset } of parametersOf(parsed.tree))
      this.useParam(option, name, lineAt(sql, offset, file));
    return { tree: parsed.tree, reads: [...new Set(reads)] };
  }

  /** An expression is parsed twice, bare and enclosed, so that it cannot close the parenthesis itself. */
  async condition(option: string, sql: string): Promise<Analysed> {
    const bare = await this.around.parser.parse(`select 1 where ${sql}`);
    if ('problem' in bare) {
      this.refuse(option, `${bare.problem}; write one condition, such as amount >= 0`);
      return { tree: {}, reads: [] };
    }
    return this.query(option, `select ${enclosed(sql)}`);
  }

  /** Spark's dialect is not parsed, so a table that it mentions must be among those declared. */
  sparkSql(option: string, sql: string, declared: readonly EntityKey[]): Analysed {
    const { tables, params } = mentionsIn(sql);
    const known = [...new Set(tables.map(keyOfTable))].filter((key) =>
      this.around.entities.has(key),
    );
    for (const key of known.filter((one) => !declared.includes(one)))
      this.refuse(option, `reads ${tableName(key)}, which is not in reads; add it there`);
    for (const name of params) this.useParam(option, name, '');
    return { tree: {}, reads: known };
  }

  private useParam(option: string, name: string, where: string): void {
    const { params } = this.around;
    const declared = params.find((known) => known.toLowerCase() === name.toLowerCase());
    if (declared) this.paramsUsed.add(declared);
    else
      this.refuse(
        option,
        `uses $${name}${where}, which is not in params. ${didYouMean(name, params)}`,
      );
  }
}
