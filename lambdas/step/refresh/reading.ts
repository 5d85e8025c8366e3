import type { Binder } from '../../../compiler/refresh/binder.ts';
import type { Reference } from '../../../compiler/refresh/inline-query.ts';
import { filtersOf } from '../../../compiler/refresh/joins.ts';
import type { Relation } from '../../../compiler/refresh/relation.ts';
import type { TableRoute } from '../../../compiler/refresh/routes.ts';
import { named, select } from '../../../compiler/refresh/syntax.ts';
import type { SqlNode } from '../../../compiler/sql-parser.ts';
import type { EntityKey } from '../../../pipeline/names.ts';
import { bytesOf } from '../../lake/delta-actions.ts';
import type { FileSet } from '../../sql/file-set.ts';
import { createView, defineViews, type View } from '../../sql/views.ts';
import type { Workspace } from '../../sql/workspace.ts';
import { filtersFor, isAmong, type Values, valuesOf } from './values.ts';

/** What every part of one refresh works with. */
export interface RefreshScope {
  readonly workspace: Workspace;
  readonly binder: Binder;
  /** Each input, at the version that the refresh brings the table to. */
  readonly inputs: ReadonlyMap<EntityKey, View>;
}

/** Files of a table, or a relation with its stored columns. */
export type Rows = FileSet | string;

/** Runs parts of a query, with chosen rows behind each mention of a table. */
export class Reading {
  private readonly narrowed = new Map<Reference, Pick<View, 'condition' | 'where'>>();

  /** A reference that `given` lacks stands for all of its input. */
  constructor(
    readonly scope: RefreshScope,
    private readonly given: ReadonlyMap<Reference, Rows> = new Map(),
  ) {}

  /** Another reading of the same rows, with nothing narrowed. */
  afresh(): Reading {
    return new Reading(this.scope, this.given);
  }

  /** Leaves a reference only the rows that have one of the values. */
  async narrow({ reference, value, order }: TableRoute, values: Values): Promise<void> {
    const sql = await this.render(value);
    const where = order && filtersFor(values, order, value.column_names ? undefined : sql);
    this.narrowed.set(reference, { condition: isAmong(sql, values), where });
  }

  /** The values that an expression has in a relation, or in those of its rows with certain keys. */
  async valuesIn(
    relation: Relation,
    value: SqlNode,
    keys?: { readonly key: SqlNode; readonly values: Values },
  ): Promise<Values> {
    const items = [named(value, '__value'), ...(keys ? [named(keys.key, '__key')] : [])];
    const rows = await this.scope.binder.render(select(items, relation.node, filtersOf(relation)));
    const sql = `select __value from (${rows}) where ${keys ? isAmong('__key', keys.values) : 'true'}`;
    await this.define(relation.references, sql);
    return valuesOf(this.scope.workspace, [sql]);
  }

  /** Fetches what one query needs of the references. No other may read them afterwards. */
  async define(references: readonly Reference[], sql: string): Promise<void> {
    const { workspace } = this.scope;
    const views: View[] = [];
    for (const reference of references) {
      const view = this.viewOf(reference);
      const rows = this.given.get(reference);
      if (typeof rows === 'string') await createView(workspace.db, view, rows);
      else views.push({ ...view, files: rows ?? view.files });
    }
    await defineViews(workspace, views, [sql]);
  }

  /** The size of the files that narrowing has left these references. */
  async bytesLeft(references: readonly Reference[]): Promise<number> {
    let bytes = 0;
    for (const { files, where = [] } of references.map((one) => this.viewOf(one)))
      bytes += bytesOf((await files.mayHold(...where)).files);
    return bytes;
  }

  async render(expression: SqlNode): Promise<string> {
    const sql = await this.scope.binder.render(select([named(expression, '')]));
    return sql.replace(/^SELECT /, '');
  }

  private viewOf(reference: Reference): View {
    return { ...viewOf(this.scope, reference), ...this.narrowed.get(reference) };
  }
}

export function viewOf({ inputs }: RefreshScope, { name, table }: Reference): View {
  return { ...(inputs.get(table) as View), name };
}

export function noFilesOf(scope: RefreshScope, reference: Reference): FileSet {
  return viewOf(scope, reference).files.where(() => false);
}
