import { identifier, viewName } from '../../pipeline/sql.ts';
import type { Inferred, InferredColumn } from './infer-columns.ts';

export interface StarterEntity extends Inferred {
  readonly name: string;
  readonly glob: string;
  readonly encoding?: string;
}

export const SAMPLE_ORDERS = `id,status,amount,updated_at
1,paid,19.99,2026-01-01T09:30:00Z
2,paid,5.00,2026-01-01T10:15:00Z
3,refunded,12.50,2026-01-02T08:00:00Z
`;

/** A string literal. Headers are the user's text, and must not become code. */
function quoted(text: string): string {
  return `'${JSON.stringify(text).slice(1, -1).replaceAll('\\"', '"').replaceAll("'", "\\'")}'`;
}

function columnLine({ name, type, path, needs }: InferredColumn): string {
  const value = path ? `{ type: '${type}', path: ${quoted(path)} }` : `'${type}'`;
  const note = needs ? ` // its values read two ways: set ${needs}, and then its type` : '';
  return `        ${/^[a-z]\w*$/.test(name) ? name : quoted(name)}: ${value},${note}`;
}

function rulesOf({ columns }: StarterEntity): string {
  const name = columns.find(({ alwaysFilled }) => alwaysFilled)?.name;
  return name
    ? `{ ${quoted(`has_${name}`)}: ${quoted(`${identifier(name)} is not null`)} }`
    : "'unchecked'";
}

function bronzeEntity(entity: StarterEntity): string {
  const options = Object.entries({ encoding: entity.encoding, ...entity.spelling }).filter(
    ([, value]) => value,
  );
  return [
    `    ${entity.name}: {`,
    `      files: ${quoted(entity.glob)},`,
    ...options.map(([option, value]) => `      ${option}: ${quoted(String(value))},`),
    '      columns: {',
    ...entity.columns.map(columnLine),
    '      },',
    `      rules: ${rulesOf(entity)},`,
    '    },',
  ].join('\n');
}

function silverEntity(entity: StarterEntity): string {
  return `    ${entity.name}: {
      sql: ${quoted(`select * from ${viewName(`bronze:${entity.name}`)}`)},
      incremental: 'bronze.${entity.name}',
      write: { mode: 'append' }, // or { mode: 'merge', key: ['id'], orderBy: 'updated_at' }
      rules: ${rulesOf(entity)},
    },`;
}

export function pipelineSource(name: string, entities: readonly StarterEntity[]): string {
  const counts = entities.map(
    (entity) =>
      `select '${entity.name}' as entity, count(*) as row_count from ${viewName(`silver:${entity.name}`)}`,
  );
  return `import { definePipeline } from 'steplake';

export default definePipeline({
  name: '${name}',
  retry: { attempts: 3, baseWaitSeconds: 30 },
  entityTimeoutMinutes: 10,

  bronze: {
${entities.map(bronzeEntity).join('\n')}
  },

  silver: {
${entities.map(silverEntity).join('\n')}
  },

  gold: {
    row_counts: {
      sql: \`
        ${counts.join('\n        union all ')}\`,
      rules: { counted: 'row_count >= 0' },
    },
  },
});
`;
}

/** The rest of a project. Each is written only where the user has none. */
export function supportingFiles(name: string, version: string): Record<string, string> {
  const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;
  return {
    'package.json': json({
      name: name.toLowerCase(),
      private: true,
      type: 'module',
      dependencies: { steplake: `^${version}` },
    }),
    'tsconfig.json': json({
      compilerOptions: {
        target: 'es2023',
        module: 'preserve',
        strict: true,
        noEmit: true,
        skipLibCheck: true,
        allowImportingTsExtensions: true,
      },
      exclude: ['cdk.out', 'node_modules'],
    }),
    'cdk.json': json({ app: 'node app.mjs' }),
    'app.mjs': `import { App, Stack } from 'aws-cdk-lib';
import { Steplake } from 'steplake/cdk';

const stack = new Stack(new App(), '${name.replaceAll('_', '-')}');
new Steplake(stack, 'Pipeline', { entry: 'pipeline.ts' });
`,
    '.gitignore': 'node_modules/\n.steplake/\ncdk.out/\nlanding/\n',
  };
}
