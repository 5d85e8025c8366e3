// Turns the conditions in DuckDB's optimized plan into filters for the pruner. A condition that is
// not understood passes every row, so the filter is never narrower than the query.

import type { Bound } from './bounds.ts';
import { EVERY_ROW, type Filter } from './prune.ts';

/** Numbers are kept as the text that they were written as, since a constant may need 64 bits. */
export interface PlanValue {
  readonly type: { readonly id: string; readonly type_info?: { readonly scale?: string } | null };
  readonly is_null?: boolean;
  readonly value?: unknown;
}

export interface PlanExpression {
  readonly type: string;
  readonly return_type?: { readonly id: string };
  readonly index?: string;
  readonly value?: PlanValue;
  readonly children?: readonly PlanExpression[];
}

/** A condition on one column, which the optimizer has pushed into a scan. */
export interface PlanTableFilter {
  readonly filter_type: string;
  readonly comparison_type?: string;
  readonly constant?: PlanValue;
  readonly values?: readonly PlanValue[];
  readonly child_filter?: PlanTableFilter;
  readonly child_filters?: readonly PlanTableFilter[];
  readonly expr?: PlanExpression;
}

/** An expression that rises and falls with one stored column. */
export interface Operand {
  readonly column: string;
  /** Set when it is a timestamp's date, so that each value stands for a whole day. */
  readonly isDay?: boolean;
}

/** What each `BOUND_REF` of an expression stands for. */
export type Operands = readonly (Operand | undefined)[];

const DAY_MS = 86_400_000;
const MICROSECOND_MS = 0.001;
const WHOLE_NUMBERS = ['TINYINT', 'SMALLINT', 'INTEGER', 'BIGINT'];
const TIMESTAMPS = ['TIMESTAMP', 'TIMESTAMP WITH TIME ZONE'];
// Within this, a double holds a time in milliseconds to well under a microsecond.
const LATEST_EXACT_MS = 2 ** 42;

const MIRRORED: Readonly<Record<string, string>> = {
  COMPARE_EQUAL: 'COMPARE_EQUAL',
  COMPARE_LESSTHAN: 'COMPARE_GREATERTHAN',
  COMPARE_LESSTHANOREQUALTO: 'COMPARE_GREATERTHANOREQUALTO',
  COMPARE_GREATERTHAN: 'COMPARE_LESSTHAN',
  COMPARE_GREATERTHANOREQUALTO: 'COMPARE_LESSTHANOREQUALTO',
};

export function fromTableFilter(filter: PlanTableFilter, operand: Operand): Filter {
  const children = (): Filter[] =>
    (filter.child_filters ?? []).map((child) => fromTableFilter(child, operand));
  switch (filter.filter_type) {
    case 'LEGACY_CONSTANT_COMPARISON':
      return comparison(operand, filter.comparison_type, filter.constant);
    case 'LEGACY_IN_FILTER':
      return anyOf(filter.values?.map((value) => comparison(operand, 'COMPARE_EQUAL', value)));
    case 'LEGACY_IS_NULL':
    case 'LEGACY_IS_NOT_NULL':
      return { column: operand.column, isNull: filter.filter_type === 'LEGACY_IS_NULL' };
    case 'LEGACY_CONJUNCTION_AND':
      return { all: children() };
    case 'LEGACY_CONJUNCTION_OR':
      return anyOf(children());
    case 'LEGACY_OPTIONAL_FILTER':
      return filter.child_filter ? fromTableFilter(filter.child_filter, operand) : EVERY_ROW;
    case 'EXPRESSION_FILTER':
      return filter.expr ? fromCondition(filter.expr, [operand]) : EVERY_ROW;
    default:
      return EVERY_ROW;
  }
}

export function fromCondition(condition: PlanExpression, operands: Operands): Filter {
  const { type, children = [] } = condition;
  const flag = operandOf(condition, operands);
  if (flag) return comparison(flag, 'COMPARE_EQUAL', booleanOf(true));
  if (type === 'CONJUNCTION_AND' || type === 'CONJUNCTION_OR') {
    const filters = children.map((child) => fromCondition(child, operands));
    return type === 'CONJUNCTION_AND' ? { all: filters } : anyOf(filters);
  }
  const [first, ...rest] = children;
  const operand = first && operandOf(first, operands);
  if (!operand) {
    const mirrored = rest[0] && operandOf(rest[0], operands);
    return mirrored ? comparison(mirrored, MIRRORED[type], first?.value) : EVERY_ROW;
  }
  switch (type) {
    case 'OPERATOR_NOT':
      return comparison(operand, 'COMPARE_EQUAL', booleanOf(false));
    case 'OPERATOR_IS_NULL':
    case 'OPERATOR_IS_NOT_NULL':
      return { column: operand.column, isNull: type === 'OPERATOR_IS_NULL' };
    case 'COMPARE_IN':
      return anyOf(rest.map(({ value }) => comparison(operand, 'COMPARE_EQUAL', value)));
    case 'COMPARE_BETWEEN':
      // An end that the query leaves out is taken in, which only keeps more.
      return {
        all: [
          comparison(operand, 'COMPARE_GREATERTHANOREQUALTO', rest[0]?.value),
          comparison(operand, 'COMPARE_LESSTHANOREQUALTO', rest[1]?.value),
        ],
      };
    default:
      return comparison(operand, type, rest[0]?.value);
  }
}

/** Sees through the casts that keep every value and its order. All SQL runs in UTC. */
export function operandOf(expression: PlanExpression, operands: Operands): Operand | undefined {
  if (expression.type === 'BOUND_REF') return operands[Number(expression.index)];
  const [child] = expression.children ?? [];
  const operand = expression.type === 'OPERATOR_CAST' && child && operandOf(child, operands);
  if (!operand) return undefined;

  const [from, to] = [child.return_type?.id ?? '', expression.return_type?.id ?? ''];
  if (TIMESTAMPS.includes(from) && to === 'DATE') return { ...operand, isDay: true };
  const widens =
    WHOLE_NUMBERS.includes(from) && WHOLE_NUMBERS.indexOf(to) > WHOLE_NUMBERS.indexOf(from);
  const keepsTime = (from === 'DATE' || TIMESTAMPS.includes(from)) && TIMESTAMPS.includes(to);
  return widens || keepsTime ? operand : undefined;
}

function booleanOf(value: boolean): PlanValue {
  return { type: { id: 'BOOLEAN' }, value };
}

function anyOf(filters: readonly Filter[] = []): Filter {
  return filters.length > 0 ? { any: filters } : EVERY_ROW;
}

function comparison(
  { column, isDay }: Operand,
  type: string | undefined,
  constant: PlanValue | undefined,
): Filter {
  const value = constant && neighboursOf(constant);
  if (!value) return EVERY_ROW;
  const upTo = (max: Bound): Bound =>
    isDay && typeof max === 'number'
      ? (Math.floor(max / DAY_MS) + 1) * DAY_MS - MICROSECOND_MS
      : max;
  const from = (min: Bound): Bound =>
    isDay && typeof min === 'number' ? Math.ceil(min / DAY_MS) * DAY_MS : min;
  switch (type) {
    case 'COMPARE_EQUAL':
      return { column, min: from(value.itself), max: upTo(value.itself) };
    case 'COMPARE_LESSTHAN':
      return { column, max: upTo(value.below) };
    case 'COMPARE_LESSTHANOREQUALTO':
      return { column, max: upTo(value.itself) };
    case 'COMPARE_GREATERTHAN':
      return { column, min: from(value.above) };
    case 'COMPARE_GREATERTHANOREQUALTO':
      return { column, min: from(value.itself) };
    default:
      return EVERY_ROW;
  }
}

/** A constant, and the nearest values on each side of it. Where it has none, it stands for those too. */
function neighboursOf({
  type,
  is_null,
  value,
}: PlanValue): Record<'below' | 'itself' | 'above', Bound> | undefined {
  if (is_null) return undefined;
  if (type.id === 'VARCHAR' || type.id === 'BOOLEAN') {
    const itself = ['string', 'boolean'].includes(typeof value) ? String(value) : undefined;
    return itself === undefined ? undefined : { below: itself, itself, above: itself };
  }
  if (typeof value !== 'string' || !/^-?\d+$/.test(value)) return undefined;
  if (WHOLE_NUMBERS.includes(type.id)) {
    const itself = BigInt(value);
    return { below: itself - 1n, itself, above: itself + 1n };
  }
  if (type.id === 'DECIMAL') {
    const itself = Number(`${value}e-${type.type_info?.scale}`);
    return Number.isNaN(itself) ? undefined : { below: itself, itself, above: itself };
  }
  if (type.id !== 'DATE' && !TIMESTAMPS.includes(type.id)) return undefined;
  const itself = type.id === 'DATE' ? Number(value) * DAY_MS : Number(value) / 1000;
  // Half a microsecond is inside the gap to the next value, however the double rounds.
  const step = Math.abs(itself) < LATEST_EXACT_MS ? MICROSECOND_MS / 2 : undefined;
  return step === undefined ? undefined : { below: itself - step, itself, above: itself + step };
}
