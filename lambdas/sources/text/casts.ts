// DuckDB's own casts round 1.6 to 2, read 0x1F, and drop offsets. So only canonical text reaches
// them: a pattern lets most values straight through, and the rest are respelled in JavaScript.

import { BOOLEAN, DuckDBScalarFunction, VARCHAR } from '@duckdb/node-api';
import type { ColumnType } from '../../../pipeline/definition.ts';
import { groupBy } from '../../../pipeline/group-by.ts';
import type { DeclaredColumn, Reading } from '../../../pipeline/plan.ts';
import { columnList, identifier, literal, literalList } from '../../../pipeline/sql.ts';
import { type Batch, SOURCE_FILE_COLUMN } from '../../sql/batch.ts';
import { declaredColumn, deltaTypeOfDeclared, toSqlType } from '../../sql/types.ts';
import type { Workspace } from '../../sql/workspace.ts';
import { isNumeric, respeller, scaleOf } from './respell.ts';

const PROBLEM_MARK = '!';
// One match over several values is quicker than one for each, until the pattern grows too large.
const COLUMNS_PER_MATCH = 24;

/**
 * Types a relation that has a text column for each declared one, and the columns of `TextRows`.
 * `kept` names further columns for the quarantine.
 */
export function castText(
  workspace: Workspace,
  relation: string,
  reading: Reading,
  kept: readonly string[] = [],
): Batch {
  const { columns } = reading;
  const respell = registerRespell(workspace, reading);
  const canonical = columns.map(
    (column, index) => `${canonicalSql(column, reading, respell)} as __text_${index}`,
  );
  const typed = columns.map(
    ({ name, type }, index) => `${typedSql(`__text_${index}`, type)} as ${identifier(name)}`,
  );

  const failed = (column: DeclaredColumn, index: number): string =>
    `(__text_${index} is not null and ${identifier(column.name)} is null)`;
  const problems = columns.map((column, index) => {
    const text = `__text_${index}`;
    const why = `if(starts_with(${text}, '${PROBLEM_MARK}') and ${column.type !== 'json'}, ${text}[2:], ${literal(`not a valid ${column.type}`)})`;
    return `if(${failed(column, index)}, ${literal(`${column.name}: `)} || ${why}, null)`;
  });
  const raw = columnList([
    ...columns,
    SOURCE_FILE_COLUMN,
    '_line',
    '_raw',
    '__dot_in_doubt',
    ...kept,
  ]);

  return {
    columns: [...columns.map(declaredColumn), SOURCE_FILE_COLUMN],
    relation: `(
      select ${columnList([...columns, SOURCE_FILE_COLUMN])}, __raw, __problem is not null as __unread,
        case when __problem is not null then [__problem]
          when ${columns.map(failed).join(' or ')} then list_filter([${problems}], lambda p: p is not null)
        end as __problems
      from (select *, ${typed} from (
        select ${SOURCE_FILE_COLUMN.name}, __problem, struct_pack(${raw}) as __raw, ${canonical}
        from (select *, ${allCanonicalSql(reading)} as __canonical from ${relation})
      )))`,
  };
}

function isText(type: ColumnType): boolean {
  return type === 'string' || type === 'json';
}

function textSql(name: string, { nullValues }: Reading): string {
  const column = identifier(name);
  return nullValues?.length
    ? `if(list_contains(${literalList(nullValues)}, trim(${column})), null, ${column})`
    : column;
}

/** Whether a row's values are all canonical. They are joined with bars, which no value's pattern allows. */
export function allCanonicalSql(reading: Reading): string {
  const typed = reading.columns.filter(({ type }) => !isText(type));
  const groups = groupBy(typed.entries(), ([index]) => Math.floor(index / COLUMNS_PER_MATCH));
  const matches = [...groups.values()].map((group) => {
    const values = group.map(([, { name }]) => `coalesce(${textSql(name, reading)}, chr(1))`);
    const patterns = group.map(
      ([, { type }]) => String.raw`(?:${canonicalPattern(type, reading)}|\x01)`,
    );
    return `regexp_full_match(concat(${values.join(", '|', ")}), '${patterns.join(String.raw`\|`)}')`;
  });
  return matches.join(' and ') || 'true';
}

function canonicalSql({ name, type }: DeclaredColumn, reading: Reading, respell: string): string {
  const column = identifier(name);
  const text = textSql(name, reading);
  if (isText(type)) return text;

  const doubtful =
    isNumeric(type) && !reading.decimalSeparator
      ? `or (__dot_in_doubt and (${text})[-4] = '.')`
      : '';
  // A call into JavaScript stalls its thread, and the commonest bad value, a word like n/a, needs none.
  const isWord = `${type !== 'boolean'} and regexp_full_match(${column}, '[A-Za-z/?#-]{1,20}')`;
  const respelled = `if(${isWord}, '${PROBLEM_MARK}not a ${isNumeric(type) ? 'number' : 'date'}', ${respell}(${column}, '${type}', __dot_in_doubt))`;
  // In this order, DuckDB copies nothing for a chunk that is all canonical.
  return `if((not __canonical and not regexp_full_match(${text}, '${canonicalPattern(type, reading)}')) ${doubtful}, ${respelled}, ${text})`;
}

function canonicalPattern(type: ColumnType, { decimalSeparator, timeZone }: Reading): string {
  const date = String.raw`[1-9]\d{3}-\d\d-\d\d`;
  if (type === 'boolean') return 'true|false';
  if (type === 'date') return date;
  if (type === 'timestamp') {
    return String.raw`${date}[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?Z${timeZone ? '' : '?'}`;
  }
  const decimals = decimalSeparator === ',' ? 0 : (scaleOf(type) ?? 40);
  return String.raw`-?\d{1,40}${decimals > 0 ? String.raw`(?:\.\d{1,${decimals}})?` : ''}`;
}

function typedSql(text: string, type: ColumnType): string {
  if (type === 'string') return text;
  if (type === 'json') return `if(json_valid(${text}), ${text}, null)`;
  // Canonical text is in UTC, and this spares each row a call into the time zone library.
  if (type === 'timestamp') return `make_timestamptz(epoch_us(try_cast(${text} as timestamp)))`;
  return `try_cast(${text} as ${toSqlType(deltaTypeOfDeclared(type))})`;
}

function registerRespell(workspace: Workspace, reading: Reading): string {
  const name = workspace.newName('respell');
  const respell = respeller(reading);
  workspace.db.register(
    DuckDBScalarFunction.create({
      name,
      parameterTypes: [VARCHAR, VARCHAR, BOOLEAN],
      returnType: VARCHAR,
      mainFunction: (_info, input, output) => {
        for (const [row, [text, type, dotInDoubt]] of input.getRows().entries()) {
          const result = respell(String(text ?? ''), type as ColumnType, dotInDoubt === true);
          const problem = result && 'problem' in result;
          output.setItem(row, problem ? PROBLEM_MARK + result.problem : (result?.value ?? null));
        }
        output.flush();
      },
    }),
  );
  return name;
}
