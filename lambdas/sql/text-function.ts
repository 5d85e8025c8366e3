import { BOOLEAN, DuckDBScalarFunction, VARCHAR } from '@duckdb/node-api';
import type { Workspace } from './workspace.ts';

/**
 * Gives the name of a SQL function that is true of the texts that pass a test in JavaScript. Set
 * `volatile` for a test with side effects, so that DuckDB calls it for every row.
 */
export function registerTextTest(
  workspace: Workspace,
  purpose: string,
  test: (text: string) => boolean,
  { volatile = false }: { volatile?: boolean } = {},
): string {
  const name = workspace.newName(purpose);
  workspace.db.register(
    DuckDBScalarFunction.create({
      name,
      parameterTypes: [VARCHAR],
      returnType: BOOLEAN,
      volatile,
      mainFunction: (_info, input, output) => {
        for (const [row, text] of input.getColumnValues(0).entries())
          output.setItem(row, text !== null && test(String(text)));
        output.flush();
      },
    }),
  );
  return name;
}
