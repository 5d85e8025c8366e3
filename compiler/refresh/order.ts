// Recognises the expressions that never fall as their one column rises.
import type { SqlNode } from '../sql-parser.ts';
import { TIME } from './binder.ts';
import { argumentsOf } from './syntax.ts';

export interface Order {
  readonly column: string;
  /** Set when a time zone takes part. A clock can go back, though never by a day. */
  readonly withinADay?: boolean;
  /** Set when a column that is not null can give null, as the year of infinity does. */
  readonly mayGiveNull?: boolean;
}

const TIME_CASTS = /^(date|datetime|timestamp|timestamptz|timestamp with(out)? time zone)$/i;
const ISO_PREFIX = /^%Y(-?%m(-?%d)?)?$/;

export function orderOf(value: SqlNode, columnType: string): Order | undefined {
  const [name] = value.column_names ?? [];
  if (name !== undefined) return { column: name };
  return TIME.test(columnType) ? orderOfPeriod(value) : undefined;
}

/** A number or a text that names a period may stand last, since nothing that keeps order reads it. */
function orderOfPeriod(value: SqlNode): Order | undefined {
  const [first = {}, second = {}] = argumentsOf(value);
  const mayGiveNull = (order: Order | undefined): Order | undefined =>
    order && { ...order, mayGiveNull: true };
  if (value.function_name === 'year') return mayGiveNull(orderOfTime(first));
  if (value.function_name === 'date_part' && first.literal?.text.toLowerCase() === 'year')
    return mayGiveNull(orderOfTime(second));
  if (value.function_name === 'strftime' && ISO_PREFIX.test(second.literal?.text ?? ''))
    return orderOfTime(first);
  return orderOfTime(value);
}

function orderOfTime(value: SqlNode): Order | undefined {
  const [name] = value.column_names ?? [];
  if (name !== undefined) return { column: name };
  if (value.class === 'CAST')
    return TIME_CASTS.test(value.type_expr?.type_name ?? '')
      ? orderOfTime(value.child ?? {})
      : undefined;

  const [first = {}, second, third] = argumentsOf(value);
  if (value.function_name === 'date' && !second) return orderOfTime(first);
  const isSetting = first.literal !== undefined || first.child?.literal !== undefined;
  const inner = isSetting && second && !third ? orderOfTime(second) : undefined;
  if (value.function_name === 'timezone') return inner && { ...inner, withinADay: true };
  return /^(date_?trunc|time_bucket)$/.test(value.function_name ?? '') ? inner : undefined;
}
