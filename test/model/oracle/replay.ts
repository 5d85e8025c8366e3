// What releasing quarantined rows means.
import { judge, withFate } from './rows.ts';
import { proceed } from './sources.ts';
import { deletionObjection, write } from './steps.ts';
import { type Context, type Outcome, type Table, unlessRefused } from './table.ts';

/** A held row that passes today competes from the place at which it first arrived. */
export function replay(context: Context, table: Table): Outcome[] {
  const entries = table.entries.map((entry) =>
    entry.fate === 'held' ? { ...entry, ...judge(entry.row, context.settings) } : entry,
  );
  if (withFate(entries, 'held').length === withFate(table.entries, 'held').length)
    return [{ table }];
  return proceed(table, write(context, { ...table, entries }), (content) =>
    unlessRefused(
      context,
      table,
      [deletionObjection(context, table, content, { anew: false })],
      () => [{ table: { ...table, ...content } }],
    ),
  );
}
