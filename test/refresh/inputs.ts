// The tables that generated queries read, and random changes to them.
import { range } from '../support/project.ts';
import type { Draws } from './grammar.ts';

const FACT_COLUMNS = {
  id: 'bigint',
  ts: 'timestamp',
  customer: 'bigint',
  status: 'string',
  amount: 'decimal(10,2)',
  w: 'double',
  label: 'string',
};

// 2^70 swallows every small term, so taking it away again would leave nothing of them.
const DOUBLES = ['0.5', '1', '2.25', '0.0', '-0.0', '99', String(2n ** 70n), null];

/** A source cannot give NaN, so this stores it. */
export const SILVER_EVENTS = {
  sql: "select * replace (if(w = 99, 'NaN'::double, w) as w) from bronze.events",
  incremental: 'bronze.events',
  write: { mode: 'append' },
  schemaDrift: 'evolve',
  rules: 'unchecked',
};

export const TABLES = ['orders', 'events', 'customers', 'regions'];

export class Inputs {
  private readonly pending = Object.fromEntries(TABLES.map((table) => [table, []]));
  private readonly partitionBy: string[] | undefined;
  private hasNewColumn = false;
  private regions = [];
  private changes = 0;

  constructor(private readonly draws: Draws) {
    this.partitionBy = draws.pick([undefined, ['status'], ['customer']]);
  }

  entities() {
    const pulling = (table: string, columns, write) => ({
      extract: async function* (this: Inputs) {
        yield this.pending[table].splice(0);
      }.bind(this),
      columns,
      write,
      schemaDrift: 'evolve',
      rules: 'unchecked',
    });
    const merged = { mode: 'merge', key: 'id', deleteWhen: 'gone' };
    const { partitionBy } = this;
    const customers = { id: 'bigint', tier: 'string', region: 'bigint', gone: 'boolean' };
    return {
      orders: pulling('orders', { ...FACT_COLUMNS, gone: 'boolean' }, { ...merged, partitionBy }),
      events: pulling('events', FACT_COLUMNS, { mode: 'append' }),
      customers: pulling('customers', customers, merged),
      regions: pulling('regions', { id: 'bigint', name: 'string' }, { mode: 'overwrite' }),
    };
  }

  /** Gives these tables something to pull in the next run. */
  change(tables: readonly string[], size: number) {
    const { below, pick } = this.draws;
    const keys = (limit: number) => [...new Set(range(size).map(() => 1 + below(limit)))];
    const gone = () => this.changes > 0 && below(4) === 0;
    const rowsOf = {
      orders: () => keys(16).map((id) => ({ ...this.fact(id), gone: gone() })),
      events: () => {
        const facts = keys(16).map((id) => this.fact(pick([id, id, id, null])));
        const extra = this.hasNewColumn ? { note: 'new' } : {};
        return [...facts, facts[0]].map((fact) => ({ ...fact, ...extra }));
      },
      customers: () =>
        keys(6).map((id) => ({
          id,
          tier: pick(['a', 'b', 'c', null]),
          region: pick([1, 2, 3, null]),
          gone: gone(),
        })),
      regions: () => {
        this.regions = keys(3).map((id) => ({ id, name: pick(['north', 'south', null]) }));
        return [...this.regions];
      },
    };
    for (const table of tables) this.pending[table] = rowsOf[table]();
    if (!tables.includes('regions')) this.pending.regions = [...this.regions];
    this.changes++;
  }

  addColumnToEvents() {
    this.hasNewColumn = true;
  }

  /** Times move on, so that the files of an append hold different days. */
  private fact(id: number | null) {
    const { below, pick } = this.draws;
    const hours = 24 * (this.changes + below(3)) + pick([0, 3, 23.99]);
    return {
      id,
      ts: below(12) === 0 ? null : new Date(Date.UTC(2025, 11, 30) + hours * 3_600_000),
      customer: pick([1, 2, 3, 4, 5, 6, 7, null]),
      status: pick(['paid', 'paid', 'open', 'Open', 'void', null]),
      amount: pick(['-4.00', '0.10', '2.00', '2.00', '7.35', '19.99', null]),
      w: pick(DOUBLES),
      label: pick(['x', 'y', 'x,y', 'y,y', null]),
    };
  }
}
