import * as z from 'zod';
import type { ParamType } from '../definition.ts';
import { PARAM_TYPES, readParam, type TypedValue } from '../params.ts';
import { choose, field } from './values.ts';

function impliedType(value: unknown): ParamType {
  if (typeof value === 'number') return Number.isInteger(value) ? 'integer' : 'double';
  return typeof value === 'boolean' ? 'boolean' : 'string';
}

const param = choose((declared) => {
  const isSpelledOut = typeof declared === 'object';
  const type = isSpelledOut
    ? PARAM_TYPES.find((known) => known === field(declared, 'type'))
    : impliedType(declared);
  if (!type) return `needs a default, or { type, default } with one of ${PARAM_TYPES.join(', ')}`;
  const read = readParam(type, isSpelledOut ? field(declared, 'default') : declared);
  if ('problem' in read) return `has a default that ${read.problem}`;
  return z.unknown().transform((): TypedValue => ({ type, value: read.value }));
});

const paramName = z
  .string()
  .regex(/^[A-Za-z]\w{0,63}$/, { error: 'use letters, digits and _, beginning with a letter' })
  .refine((name) => name.toLowerCase() !== 'stage', {
    error: 'every pipeline has a stage already, which the construct or --param sets',
  });

export const paramsSchema = z
  .record(paramName, param)
  .refine(
    (params) =>
      new Set(Object.keys(params).map((name) => name.toLowerCase())).size ===
      Object.keys(params).length,
    { error: 'has names that differ in case alone, which SQL cannot tell apart; rename one' },
  )
  .default({});

export const secretsSchema = z
  .array(
    z.string().regex(/^[A-Za-z_]\w{0,99}$/, {
      error: 'name it like an environment variable, such as API_TOKEN',
    }),
  )
  .default([]);
