import { type ComponentChildren, Fragment, type VNode } from 'preact';

export interface DataColumn<Row> {
  readonly title: string;
  readonly cell: (row: Row) => ComponentChildren;
  readonly kind?: 'number' | 'wide';
}

interface Props<Row> {
  readonly columns: readonly DataColumn<Row>[];
  readonly rows: readonly Row[];
  readonly keyOf: (row: Row) => string;
  /** What goes under a row, across all the columns. */
  readonly below?: (row: Row) => ComponentChildren;
}

/** On a narrow screen each row becomes a card, in which the cells carry their titles. */
export function DataTable<Row>({ columns, rows, keyOf, below }: Props<Row>): VNode {
  return (
    <table>
      <thead>
        <tr>
          {columns.map(({ title, kind }) => (
            <th key={title} scope="col" class={kind}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => {
          const more = below?.(row);
          return (
            <Fragment key={keyOf(row)}>
              <tr>
                {columns.map(({ title, kind, cell }) => (
                  <td key={title} data-title={title} class={kind}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
              {more && (
                <tr class="below">
                  <td colSpan={columns.length}>{more}</td>
                </tr>
              )}
            </Fragment>
          );
        })}
      </tbody>
    </table>
  );
}
