import * as z from 'zod';
import { numberBetween, text, wholeNumber } from './values.ts';

export const DEFAULT_LOST_AFTER_SECONDS = 300;

export const labelsSchema = z
  .array(
    z.string().regex(/^[\w.:=-]{1,60}$/, { error: 'use up to 60 letters, digits and . : = - _' }),
  )
  .min(1, { error: 'name at least one, or leave labels out' })
  .max(20, { error: 'give at most 20' });

export const placementShape = {
  labels: labelsSchema.optional(),
  failover: z
    .strictObject({
      retries: wholeNumber(-1, 1000).default(-1),
      lostAfterSeconds: numberBetween(1, 3600, 'number of seconds').default(
        DEFAULT_LOST_AFTER_SECONDS,
      ),
      reattachWithinSeconds: numberBetween(1, 86_400, 'number of seconds').optional(),
    })
    .optional(),
};

export const engineShape = {
  engine: z.enum(['duckdb', 'spark']).default('duckdb'),
  reads: z.array(text).optional(),
  sparkConf: z
    .record(
      z.string().regex(/^spark\.[\w.-]+$/, { error: 'name a setting like spark.executor.memory' }),
      z.string(),
    )
    .optional(),
};
