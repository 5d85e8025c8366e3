// Works out which columns are sensitive, from the marks in the plan and from what the tables have
// stored. A table that no run has reached since a mark was made is worked out again from its inputs.

import { isPermanent } from '../../pipeline/errors.ts';
import { type EntityKey, SCD2_COLUMNS } from '../../pipeline/names.ts';
import {
  type EntityPlan,
  entityOf,
  type NodePlan,
  type Plan,
  viewsBehind,
  viewsReachedFrom,
} from '../../pipeline/plan.ts';
import {
  hasSensitive,
  isSensitive,
  markedAs,
  NONE_SENSITIVE,
  type SensitiveColumns,
} from '../../pipeline/sensitive.ts';
import { isKeyed, readsOf, writeTraits } from '../../pipeline/traits.ts';
import type { Column } from '../lake/delta-actions.ts';
import {
  declaredBasis,
  followsMarks,
  hasMarks,
  inputsBasis,
  keeping,
  unlessEmpty,
} from '../lake/sensitivity.ts';
import type { Table } from '../lake/table.ts';
import type { Sensitivity } from '../lake/table-state.ts';
import { declaredShape, type Shapes } from '../sources/declared-shape.ts';
import type { Workspace } from '../sql/workspace.ts';
import { SensitiveFlow } from './sensitive-flow.ts';
import { Tracer } from './tracer.ts';

/** The tables of a pipeline, as a step's `Inputs` gives them. */
export interface PipelineTables {
  readonly plan: Plan;
  table(key: EntityKey): Promise<Table>;
}

/** A check, an effect or a table rule. */
export interface SampledQuery extends Pick<NodePlan, 'upstream' | 'views'> {
  readonly sql: string;
  /** The lineage columns that it sees in its tables. */
  readonly lineage: readonly string[];
}

/** The table that a table rule is about to see. */
export interface TableToBe {
  readonly key: EntityKey;
  readonly columns: readonly Column[];
  readonly sensitive: SensitiveColumns;
}

/** It opens no database unless something that it is asked about reads a sensitive column. */
export class Sensitivities {
  private readonly found = new Map<EntityKey, Promise<Sensitivity | undefined>>();

  /** `shapes` are columns to go by in place of the stored ones. */
  constructor(
    private readonly workspace: Workspace,
    private readonly tables: PipelineTables,
    private readonly shapes: Shapes = new Map(),
  ) {}

  /** Of a table as it is stored, under today's marks. */
  of(key: EntityKey): Promise<Sensitivity | undefined> {
    const find = async (): Promise<Sensitivity | undefined> => {
      const table = await this.tables.table(key);
      const holds = followsMarks(this.tables.plan, key, table.state);
      return holds ? table.state.sensitive : this.traced(table, key);
    };
    const sensitivity = this.found.get(key) ?? find();
    this.found.set(key, sensitivity);
    return sensitivity;
  }

  /** The same, but never taken from the state, since a load may bring other columns. */
  async traced(table: Table, key: EntityKey): Promise<Sensitivity | undefined> {
    const { plan } = this.tables;
    const entity = entityOf(plan, key);
    const reads = readsOf(entity);
    const inputs = inputsBasis(
      await Promise.all(reads.map(async (input) => (await this.tables.table(input)).state)),
    );
    if (!hasMarks(plan) && !inputs && !table.state.sensitive) return undefined;

    const today = {
      ...withVersionColumns(entity, await this.ofDefinition(entity)),
      ...declaredBasis(plan, key),
      inputs,
    };
    const cleared = markedAs(false, entity);
    const kept = stillHeld(table, today).filter(
      (name) => !cleared.includes(name) && !isSensitive(today, name),
    );
    return unlessEmpty(keeping(today, kept));
  }

  /** Whether a node's SQL can meet a sensitive value in the tables and views that it reads. */
  async reachReader({ upstream, views }: Pick<NodePlan, 'upstream' | 'views'>): Promise<boolean> {
    const named = viewsReachedFrom(this.tables.plan, views);
    if (named.some((view) => markedAs(true, view).length > 0)) return true;
    return (await Promise.all(upstream.map((key) => this.of(key)))).some(hasSensitive);
  }

  /** Of a query's result. Call it only if `reachReader` holds, or the table to be has some. */
  async inResultOf(query: SampledQuery, own?: TableToBe): Promise<SensitiveColumns> {
    const { plan } = this.tables;
    const inputs = await this.ofEach(query.upstream);
    if (own) inputs.set(own.key, own.sensitive);
    return this.workspace.beside(async (scratch) => {
      const tracer = new Tracer(scratch, plan, async (key) =>
        key === own?.key ? own.columns : this.columnsOf(key),
      );
      const flow = await SensitiveFlow.through(tracer, inputs, viewsReachedFrom(plan, query.views));
      const { sql, lineage, views } = query;
      return flow.into(await tracer.result({ sql, lineage, reads: [...inputs.keys()] }), { views });
    });
  }

  private async ofDefinition(entity: EntityPlan): Promise<SensitiveColumns> {
    const { plan } = this.tables;
    const upstream = readsOf(entity);
    const views = viewsBehind(plan, entity);
    const named = { upstream, views: views.map(({ key }) => key) };
    if (!(await this.reachReader(named))) return { columns: markedAs(true, entity) };

    const inputs = await this.ofEach(upstream);
    return this.workspace.beside(async (scratch) => {
      const tracer = new Tracer(scratch, plan, (key) => this.columnsOf(key));
      const flow = await SensitiveFlow.through(tracer, inputs, views);
      return flow.into(await tracer.resultOf(entity), entity);
    });
  }

  private async ofEach(keys: readonly EntityKey[]): Promise<Map<EntityKey, SensitiveColumns>> {
    const found = new Map<EntityKey, SensitiveColumns>();
    for (const key of keys) found.set(key, (await this.of(key)) ?? NONE_SENSITIVE);
    return found;
  }

  private async columnsOf(key: EntityKey): Promise<readonly Column[] | undefined> {
    const { plan } = this.tables;
    const known = this.shapes.get(key) ?? (await this.tables.table(key)).content?.columns;
    if (known) return known;
    try {
      return await this.workspace.beside((one) => declaredShape(one, plan, entityOf(plan, key)));
    } catch (error) {
      if (!isPermanent(error)) throw error;
      return undefined;
    }
  }
}

/**
 * Lineage describes today's definition, and not the rows that an earlier one wrote. So a stored
 * column stops being sensitive at once only when marks were edited and nothing else was.
 */
function stillHeld({ state, content }: Table, today: Sensitivity): readonly string[] {
  const { sensitive: stored, draft } = state;
  if (!stored) return [];
  const names = [...(content?.columns ?? []), ...(draft?.content.columns ?? [])].map(({ name }) =>
    name.toLowerCase(),
  );
  const onlyMarksDiffer = stored.marks !== today.marks && stored.definitions === today.definitions;
  return names.filter((name) =>
    onlyMarksDiffer ? stored.kept?.includes(name) : isSensitive(stored, name),
  );
}

/** The columns that scd2 adds are made from those that order the versions. */
function withVersionColumns(entity: EntityPlan, sensitive: SensitiveColumns): SensitiveColumns {
  const { write } = entity;
  if (!isKeyed(write) || !writeTraits(write).keepsVersions) return sensitive;
  const cleared = markedAs(false, entity);
  if (write.orderBy.some((name) => isSensitive(sensitive, name))) {
    const added = SCD2_COLUMNS.filter((name) => !cleared.includes(name));
    return { ...sensitive, columns: [...new Set([...sensitive.columns, ...added])].sort() };
  }
  const { allBut } = sensitive;
  return { ...sensitive, allBut: allBut && [...new Set([...allBut, ...SCD2_COLUMNS])].sort() };
}
