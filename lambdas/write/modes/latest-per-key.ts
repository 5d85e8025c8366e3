import { truncate } from '../../../pipeline/error-record.ts';
import { AmbiguousKeyError } from '../../../pipeline/errors.ts';
import { SEQ, SOURCE_FILE } from '../../../pipeline/names.ts';
import type { KeyedWritePlan } from '../../../pipeline/plan.ts';
import { columnList, identifier, matchedIn } from '../../../pipeline/sql.ts';
import { dataColumns } from '../../sql/table-schema.ts';
import { findColumn } from '../../sql/types.ts';
import type { Target, TieWinner } from './write-mode.ts';

export interface Contest {
  /** Relations with the table's columns and `__deleted`. */
  readonly arriving: string;
  readonly stored: string;
  /** One row survives per value of these columns. */
  readonly slot: readonly string[];
  readonly orderBy: readonly string[];
  readonly ties: TieWinner;
  /** True of stored rows that steplake inferred. These give way to any real row. */
  readonly inferred?: string;
}

export interface Verdict {
  /** A table of the arriving rows that won their slot and differ from what it held. */
  readonly changed: string;
  /** How many slots an arriving row won, changed or not. */
  readonly winners: number;
}

/** Decides each slot between the arriving rows and the stored one. */
export async function decide(target: Target<KeyedWritePlan>, contest: Contest): Promise<Verdict> {
  const { workspace, content } = target;
  const { arriving, stored, slot, orderBy } = contest;
  const compared = [...dataColumns(content.columns, content.layout), '__deleted'];
  const slots = columnList(slot);
  const order = [
    ...orderBy.map((name) => `${identifier(name)} desc nulls last`),
    '__standing desc',
  ];

  const leaders = await workspace.table(
    'leaders',
    `from (
      select *, true as __arrived, ${contest.ties === 'later' ? '__came_at' : 0} as __standing from ${arriving}
      union all by name
      select *, false as __arrived, ${standingOfStored(contest)} as __standing from ${stored} as stored
    ) qualify rank() over (partition by ${slots} order by ${order}) = 1`,
  );
  const shared = await workspace.db.count(
    `(select 1 from ${leaders} group by ${slots} having count(*) > 1 limit 1)`,
  );
  if (shared > 0) await refuseTies(target, leaders, slot, columnList(compared));

  const firstFile = findColumn(content.columns, SOURCE_FILE) ? `order by ${SOURCE_FILE}` : '';
  const arrived = `(from ${leaders} where __arrived)`;
  const winners =
    shared === 0
      ? arrived
      : await workspace.table(
          'winners',
          `from ${arrived} qualify row_number() over (partition by ${slots} ${firstFile}) = 1`,
        );
  const changed = await workspace.table(
    'changed',
    `from ${winners} as winner where not ${matchedIn(stored, [...slot, ...compared], 'winner')}`,
  );
  return { changed, winners: await workspace.db.count(winners) };
}

/** Against an arriving row's standing, which as a rule is 0: below it gives way, level with it is a tie. */
function standingOfStored({ ties, arriving, inferred = 'false' }: Contest): string {
  const standing = {
    arriving: '-1',
    neither: '0',
    stored: '1',
    later: SEQ,
    'same-file': `if(${matchedIn(arriving, [SOURCE_FILE], 'stored')}, -1, 0)`,
  }[ties];
  return `if(${inferred}, -1, ${standing})`;
}

async function refuseTies(
  { workspace, write }: Target<KeyedWritePlan>,
  leaders: string,
  slot: readonly string[],
  compared: string,
): Promise<void> {
  const slots = columnList(slot);
  const contested = `(from ${leaders} qualify count(*) over (partition by ${slots}) > 1)`;
  const [tie] = await workspace.db.rows(`
    select ${slots} from ${contested} group by ${slots}
    having count(distinct row(${compared})) > 1 order by all limit 1`);
  if (!tie) return;

  throw ambiguousKey(write, Object.values(tie));
}

export function ambiguousKey(write: KeyedWritePlan, values: readonly unknown[]): AmbiguousKeyError {
  const key = write.key
    .map((name, index) => `${name} = ${JSON.stringify(values[index])}`)
    .join(', ');
  const ordered = write.orderBy.length > 0;
  return new AmbiguousKeyError(
    `Different rows have the key ${truncate(key, 500)}${ordered ? ` and the same ${write.orderBy.join(', ')}` : ''}, so none is the latest.`,
    {
      suggestion: ordered
        ? "Order by something that tells them apart, or remove one. If a file was corrected in place, set onReplacedFile: 'replace' on its entity."
        : 'Set write.orderBy to a column that says which is later, or add a column to write.key.',
      context: { key },
    },
  );
}
