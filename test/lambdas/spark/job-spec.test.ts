// The job's spec is declared twice, since the driver is Python. These tests compare the two texts.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packageFile } from '../../../pipeline/package-file.ts';

const typescript = readFileSync(packageFile('lambdas/spark/job-spec.ts'), 'utf8');
const python = readFileSync(packageFile('lambdas/spark/driver.py'), 'utf8');

/** Each declaration's base and its fields' types, by name. */
function declarations(source: string, declaration: RegExp, field: RegExp, spell) {
  return Object.fromEntries(
    [...source.matchAll(declaration)].map(([, name, base = 'TypedDict', body]) => {
      const fields = [...body.matchAll(field)].map(([, key, type]) => [key, spell(type)]);
      return [name, { base, fields: Object.fromEntries(fields) }];
    }),
  );
}

const interfaces = declarations(
  typescript,
  /^export interface (\w+Spec)(?: extends (\w+))? \{$(.*?)^\}/gms,
  /^ {2}(?:readonly )?([\w?]+): (.+);$/gm,
  (type) =>
    type
      .replace(/(\w+) \| null/, 'Optional[$1]')
      .replace(/readonly (\w+)\[\]/, 'list[$1]')
      .replace(/Readonly<Record<(.+)>>/, 'dict[$1]')
      .replace(/'(\w+)' \| '(\w+)'/, 'Literal["$1", "$2"]')
      .replaceAll('string', 'str')
      .replaceAll('boolean', 'bool'),
);

const typedDicts = declarations(
  python,
  /^class (\w+Spec)\((\w+)\):$(.*?)\n\n\n/gms,
  /^ {4}(\w+): (.+)$/gm,
  (type) => type.replace(/\b(int|float)\b/, 'number'),
);

test('the driver declares the same fields and types as the supervisor', () => {
  expect(interfaces.JobSpec.fields).toHaveProperty('merge', 'Optional[MergeSpec]');
  expect(typedDicts).toEqual(interfaces);
});

test('the driver reads every field of the spec, and no other', () => {
  const read = [...python.matchAll(/self\.spec\["(\w+)"\]/g)].map(([, field]) => field);
  expect(new Set(read)).toEqual(new Set(Object.keys(interfaces.JobSpec.fields)));
});
