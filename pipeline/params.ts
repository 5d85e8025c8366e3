// Parameters and the stage: how they are declared, given, and made part of what an entity is.
import { inspect } from 'node:util';
import * as z from 'zod';
import type { ParamType, ParamValue } from './definition.ts';
import { PipelineConfigurationError } from './errors.ts';
import { fingerprint } from './fingerprint.ts';
import { LAYERS } from './names.ts';
import type { EntityPlan, Plan } from './plan.ts';
import { toInstant } from './schema/instant.ts';
import { didYouMean } from './text.ts';

export const DEFAULT_STAGE = 'default';

export type GivenParams = Readonly<Record<string, ParamValue>>;

export interface TypedValue {
  readonly type: ParamType;
  readonly value: ParamValue;
}

/** Every parameter of a run by name, with `stage` among them. */
export type Bindings = Readonly<Record<string, TypedValue>>;

const LONGEST_TEXT = 4000;
const INTEGER_LIMIT = 2 ** 31;

interface Reader {
  /** Takes the value itself, or its text from the command line. */
  read(text: string): ParamValue | undefined;
  readonly remedy: string;
}

const READERS: Readonly<Record<ParamType, Reader>> = {
  string: {
    read: (text) => (text.length <= LONGEST_TEXT ? text : undefined),
    remedy: `give at most ${LONGEST_TEXT} characters`,
  },
  boolean: {
    read: (text) => (/^(true|false)$/.test(text) ? text === 'true' : undefined),
    remedy: 'give true or false',
  },
  integer: {
    read: (text) =>
      /^-?\d+$/.test(text) && Math.abs(Number(text)) < INTEGER_LIMIT ? Number(text) : undefined,
    remedy: "give a whole number below 2^31, or declare it as { type: 'double', default }",
  },
  double: {
    read: (text) =>
      /^-?\d*\.?\d+(e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text))
        ? Number(text)
        : undefined,
    remedy: 'give a number like 1.5',
  },
  date: {
    read: (text) => z.iso.date().safeParse(text).data,
    remedy: 'write it like 2026-01-31',
  },
  timestamp: {
    read: (text) => toInstant(text, 'start'),
    remedy: 'write it like 2026-01-31T06:00:00Z',
  },
};

export const PARAM_TYPES = Object.keys(READERS) as ParamType[];

export function readParam(
  type: ParamType,
  given: unknown,
): { value: ParamValue } | { problem: string } {
  const isPlain = ['string', 'number', 'boolean'].includes(typeof given);
  const value = isPlain ? READERS[type].read(String(given)) : undefined;
  if (value !== undefined) return { value };
  return { problem: `is ${inspect(given, { maxStringLength: 80 })}; ${READERS[type].remedy}` };
}

/** A stage names folders and catalogs, and its folder lies beside the default stage's layers. */
export function requireStage(stage: unknown): string {
  const isLayer = LAYERS.some((layer) => layer === stage);
  if (typeof stage === 'string' && /^[a-z][a-z0-9_-]{0,29}$/.test(stage) && !isLayer) return stage;
  throw new PipelineConfigurationError(`The stage is ${inspect(stage)}.`, {
    suggestion:
      "Use up to 30 lower-case letters, digits, _ and -, beginning with a letter, and not a layer's name.",
  });
}

/** The declared defaults, under the deployment's values, under those of the run. */
export function bindParams(plan: Plan, ofRun: GivenParams = {}): Bindings {
  const { stage = plan.stage, ...given } = { ...plan.deployedParams, ...ofRun };
  if (stage !== plan.stage) {
    throw new PipelineConfigurationError(
      `This is stage ${plan.stage} of ${plan.name}, not ${stage}.`,
      {
        suggestion: 'Each stage is a deployment of its own. Leave stage out, or name its stack.',
      },
    );
  }
  const declared = Object.entries(plan.params).map(([name, { type, value }]) => {
    const read = readParam(type, Object.hasOwn(given, name) ? given[name] : value);
    if ('value' in read) return [name, { type, value: read.value }] as const;
    throw new PipelineConfigurationError(`The parameter ${name} ${read.problem}.`);
  });
  return { ...Object.fromEntries(declared), stage: { type: 'string', value: plan.stage } };
}

/** Checks values as they come in. Later, one that a deployment has since removed is passed over. */
export function requireParams(plan: Plan, given: GivenParams = {}): Bindings {
  const known = [...Object.keys(plan.params), 'stage'];
  const unknown = Object.keys(given).find((name) => !known.includes(name));
  if (unknown === undefined) return bindParams(plan, given);
  throw new PipelineConfigurationError(`Pipeline ${plan.name} has no parameter ${unknown}.`, {
    suggestion: didYouMean(unknown, known),
  });
}

/** The Plan of one deployment. */
export function deployedAs(plan: Plan, stage: string, params: GivenParams = {}): Plan {
  const staged = { ...plan, stage: requireStage(stage) };
  requireParams(staged, params);
  return { ...staged, deployedParams: params };
}

/** A value that decides an entity's rows is part of its definition. */
export function withParams(entity: EntityPlan, bindings: Bindings): EntityPlan {
  if (!entity.params) return entity;
  const values = entity.params.map((name) => bindings[name]);
  const mix = (hash: string): string => fingerprint([hash, values]);
  return {
    ...entity,
    definitionHash: mix(entity.definitionHash),
    formerHashes: entity.formerHashes?.map(mix),
  };
}
