import type { Reference } from '../../../compiler/refresh/inline-query.ts';
import { columnsIn } from '../../../compiler/refresh/syntax.ts';
import type { EntityKey } from '../../../pipeline/names.ts';
import { bytesChanged, type ChangedFiles } from '../../lake/changed-files.ts';
import { changeSet } from '../../sql/change-set.ts';
import { FileSet } from '../../sql/file-set.ts';
import { castTo, withGivenTypes } from '../../sql/types.ts';
import { planViews } from '../../sql/views.ts';
import type { ChangedRows } from './follow-routes.ts';
import { type RefreshScope, viewOf } from './reading.ts';

/** How the inputs' rows have changed since the last refresh, in the columns that the query uses. */
export class InputChanges {
  private readonly changeSets = new Map<string, Promise<string | undefined>>();

  private constructor(
    private readonly scope: RefreshScope,
    private readonly files: ReadonlyMap<EntityKey, ChangedFiles>,
    private readonly used: ReadonlyMap<Reference, readonly string[] | undefined>,
  ) {}

  static async forQueries(
    scope: RefreshScope,
    files: ReadonlyMap<EntityKey, ChangedFiles>,
    references: readonly Reference[],
    queries: readonly string[],
  ): Promise<InputChanges> {
    const views = references.map((reference) => viewOf(scope, reference));
    const needs = await planViews(scope.workspace, views, queries);
    const used = references.map((reference, index) => [reference, needs[index]?.columns] as const);
    return new InputChanges(scope, files, new Map(used));
  }

  async hasChanged(reference: Reference): Promise<boolean> {
    return (await this.changeSetOf(reference)) !== undefined;
  }

  readonly changedRows: ChangedRows = async ({ reference, value }) => {
    const needed = columnsIn(value).flatMap(({ column_names = [] }) => column_names);
    const changes = await this.changeSetOf(reference, needed);
    const columns = this.columnsOf(reference, needed);
    return changes && withGivenTypes(changes, columns);
  };

  /** The rows that were added, or those that were removed, with null in the columns that are not used. */
  async rowsOf(reference: Reference, weight: 1 | -1): Promise<string> {
    const used = this.columnsOf(reference);
    const columns = viewOf(this.scope, reference).files.layout.columns.map((column) =>
      castTo(column, used.includes(column) ? undefined : 'null'),
    );
    const changes = (await this.changeSetOf(reference)) as string;
    return `(select ${columns} from ${copiesOf(changes, weight)})`;
  }

  /** The input as the last refresh read it. */
  before(reference: Reference): FileSet {
    const { layout } = viewOf(this.scope, reference).files;
    return new FileSet(this.scope.workspace, layout, this.filesOf(reference).before);
  }

  private filesOf({ table }: Reference): ChangedFiles {
    return this.files.get(table) as ChangedFiles;
  }

  private columnsOf(
    reference: Reference,
    more: readonly string[] = [],
  ): FileSet['layout']['columns'] {
    const used = this.used.get(reference);
    const { columns } = viewOf(this.scope, reference).files.layout;
    return columns.filter(({ name }) => !used || used.includes(name) || more.includes(name));
  }

  private changeSetOf(reference: Reference, more?: readonly string[]): Promise<string | undefined> {
    const names = this.columnsOf(reference, more).map(({ name }) => name);
    const key = JSON.stringify([reference.table, names]);
    const changes = this.changeSets.get(key) ?? this.fetchChanges(reference, names);
    this.changeSets.set(key, changes);
    return changes;
  }

  private async fetchChanges(
    reference: Reference,
    columns: readonly string[],
  ): Promise<string | undefined> {
    const { workspace } = this.scope;
    const files = this.filesOf(reference);
    if (bytesChanged(files) === 0) return undefined;
    const changes = await changeSet(workspace, viewOf(this.scope, reference).files, files, columns);
    return (await workspace.db.count(changes)) > 0 ? changes : undefined;
  }
}

/** The rows of one sign, each as often as its `__weight` says. */
export function copiesOf(weighted: string, sign: 1 | -1): string {
  return `(select *, unnest(range(abs(__weight))) as __copy from ${weighted} where sign(__weight) = ${sign})`;
}
