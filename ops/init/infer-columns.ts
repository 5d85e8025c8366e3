import { respeller } from '../../lambdas/sources/text/respell.ts';
import { columnNameFor } from '../../lambdas/sources/text/text-rows.ts';
import type { ColumnType, SpellingOptions } from '../../pipeline/definition.ts';
import type { DeclaredColumn } from '../../pipeline/plan.ts';
import { looseName } from '../../pipeline/schema/columns.ts';
import type { SampledField } from './sample-file.ts';

export interface InferredColumn extends DeclaredColumn {
  /** The option that would let a column that stays text be typed. */
  readonly needs?: keyof SpellingOptions;
  readonly alwaysFilled: boolean;
}

export interface Inferred {
  readonly columns: readonly InferredColumn[];
  readonly spelling: SpellingOptions;
}

// A stray bad value belongs in the quarantine, and should not turn its column into text.
const SHARE_THAT_MUST_FIT = 0.99;
const TYPES: readonly ColumnType[] = [
  'bigint',
  'decimal(18,2)',
  'decimal(38,4)',
  'double',
  'date',
  'timestamp',
];
const CHOICES = { dateFormat: ['DD/MM/YYYY', 'MM/DD/YYYY'], decimalSeparator: [',', '.'] } as const;

/** Types fields by the casts that a run will use. An option is set only if the values prove it. */
export function inferColumns(fields: readonly SampledField[]): Inferred {
  const typesUnder = (spelling: SpellingOptions): ColumnType[] =>
    fields.map((field) => typeOf(field, spelling));
  const typedCount = (spelling: SpellingOptions): number =>
    typesUnder(spelling).filter((type) => type !== 'string').length;

  let spelling: SpellingOptions = {};
  const undecided: [keyof SpellingOptions, ColumnType[]][] = [];
  for (const [option, values] of Object.entries(CHOICES) as [
    keyof typeof CHOICES,
    readonly string[],
  ][]) {
    const [first, second] = values.map((value) => ({ ...spelling, [option]: value })) as [
      SpellingOptions,
      SpellingOptions,
    ];
    const [without, withFirst, withSecond] = [spelling, first, second].map(typedCount) as [
      number,
      number,
      number,
    ];
    if (withFirst === withSecond) undecided.push([option, typesUnder(first)]);
    else if (Math.max(withFirst, withSecond) > without)
      spelling = withFirst > withSecond ? first : second;
  }

  const rows = Math.max(...fields.map(({ values }) => values.length));
  const taken = new Set<string>();
  const columns = fields.map((field, index): InferredColumn => {
    let name = columnNameFor(field.name);
    while (taken.has(looseName(name))) name += `_${index + 1}`;
    taken.add(looseName(name));
    const type = typeOf(field, spelling);
    return {
      name,
      type,
      path: looseName(name) === looseName(field.name) ? undefined : field.name,
      needs: undecided.find(([, types]) => type === 'string' && types[index] !== 'string')?.[0],
      alwaysFilled: rows > 0 && field.values.length === rows,
    };
  });
  return { columns, spelling };
}

function typeOf(
  { type, values, dotInDoubt = false }: SampledField,
  spelling: SpellingOptions,
): ColumnType {
  if (type) return type;
  if (values.length === 0) return 'string';
  if (values.every((value) => /^(true|false|yes|no)$/i.test(value))) return 'boolean';
  // Postcodes, phone numbers and long ids only look like numbers.
  if (values.some((value) => /^([0+]\d+|\d{19,})$/.test(value))) return 'string';

  const respell = respeller(spelling);
  const problemsAs = (candidate: ColumnType): string[] =>
    values.flatMap((value) => {
      const result = respell(value, candidate, dotInDoubt);
      return result && 'problem' in result ? [result.problem] : [];
    });
  const fits = (candidate: ColumnType): boolean => {
    const problems = problemsAs(candidate);
    const onlyJunk = problems.every(
      (problem) => problem === 'not a number' || problem === 'not a date',
    );
    return onlyJunk && problems.length <= values.length * (1 - SHARE_THAT_MUST_FIT);
  };
  // 12.0 is a measurement that happens to be whole.
  const hasDecimals = values.some((value) => /[.,]\d\d?$/.test(value));
  const hasTimes = values.some((value) => value.includes(':'));
  const ruledOut: unknown[] = [hasDecimals && 'bigint', hasTimes && 'date'];
  return TYPES.find((candidate) => !ruledOut.includes(candidate) && fits(candidate)) ?? 'string';
}
