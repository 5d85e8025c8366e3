import type { NodeKey } from '../pipeline/names.ts';
import { type Plan, planNodes } from '../pipeline/plan.ts';
import { nodesOf, type SqlNode, SqlParser } from './sql-parser.ts';

const RANDOM = /^(random|uuid(v4|v7)?|gen_random_uuid|nextval)$/;
const BY_ARRIVAL =
  /^(first|last|any_value|arbitrary|list|array_agg|string_agg|group_concat|listagg)$/;
const BY_POSITION = /^(row_number|lag|lead|first_value|last_value|nth_value|ntile)$/;

/** For each query, what in it can give other rows for the same input. */
export function doubtsAbout(plan: Plan): Promise<Map<NodeKey, string[]>> {
  return SqlParser.use(async (parser) => {
    const doubts = new Map<NodeKey, string[]>();
    for (const node of planNodes(plan)) {
      const query = node.kind === 'entity' ? node.source : node;
      const rules =
        node.kind === 'entity' ? node.rules.map(({ sql }) => `select 1 where ${sql}`) : [];
      const found: string[] = [];
      for (const sql of 'sql' in query ? [query.sql, ...rules] : rules) {
        const parsed = await parser.parse(sql);
        if ('tree' in parsed)
          found.push(...nodesOf(parsed.tree).flatMap((part) => doubtAbout(part) ?? []));
      }
      if (found.length > 0) doubts.set(node.key, [...new Set(found)]);
    }
    return doubts;
  });
}

export function doubtAbout(node: SqlNode): string | undefined {
  const name = node.function_name ?? '';
  const ordered = Boolean(node.orders?.length || node.order_bys?.orders?.length);
  if (RANDOM.test(name)) return `it calls ${name}()`;
  if ((BY_ARRIVAL.test(name) || BY_POSITION.test(name)) && !ordered)
    return `its ${name}() has no order by`;
  if (node.sample && (node.sample.seed ?? -1) < 0) return 'its sample has no seed';
  const modifiers = (node.modifiers ?? []).map(({ type }) => type ?? '');
  if (modifiers.some((type) => type.startsWith('LIMIT')) && !modifiers.includes('ORDER_MODIFIER'))
    return 'its limit has no order by';
  return undefined;
}
