import * as z from 'zod';
import { ALERT_SEVERITIES, BANDS, type FeedSource, STALE_SIGNS } from '../feed-definition.ts';
import { taskShape } from './tasks.ts';
import {
  callable,
  nodeName,
  numberBetween,
  query,
  text,
  waitSeconds,
  wholeNumber,
} from './values.ts';

const MAX_SOURCES = 1000;
const MAX_ALERT_RULES = 200;

const percentage = (initial: number) => numberBetween(0, 100, 'percentage').default(initial);
const amount = (initial: number) => numberBetween(0, 1e9).default(initial);
const times = (initial: number, least: number = 1) => wholeNumber(least, 1000).default(initial);

function levels(measure: typeof amount, warning: number, critical: number) {
  return z
    .strictObject({ warning: measure(warning), critical: measure(critical) })
    .refine((given) => given.warning <= given.critical, {
      error: 'has its warning above its critical level; give both',
    })
    .prefault({});
}

const light = z
  .strictObject({ green: percentage(80), yellow: percentage(60) })
  .refine(({ green, yellow }) => yellow <= green, { error: 'has yellow above green; give both' })
  .prefault({});

const group = <Shape extends Record<string, z.ZodDefault>>(shape: Shape) => {
  const schema = z.strictObject(shape);
  return schema.prefault({} as z.input<typeof schema>);
};

const thresholds = z.strictObject({
  ingestRate: group({ percent: percentage(50), windows: times(3), silentIntervals: times(2) }),
  rejectPercent: levels(percentage, 5, 20),
  staleTypesPercent: levels(percentage, 25, 50),
  suppressedRatio: levels(amount, 10, 50),
  duplicatePercent: levels(percentage, 5, 20),
  conflictGroups: levels(amount, 2, 5),
  offline: group({ intervals: wholeNumber(2, 1e6).default(5), slowestSeconds: amount(3600) }),
  connectivity: group({
    missedBeats: wholeNumber(1, 1e6).default(3),
    percent: percentage(50),
    pollSeconds: z
      .array(wholeNumber(1, 86_400))
      .min(1, { error: 'give at least one wait' })
      .default([30, 60, 120, 240, 300]),
  }),
  reconnect: group({
    triesPerStep: times(3),
    triesPerRun: times(6),
    baseWaitSeconds: waitSeconds.default(2),
    maxWaitSeconds: waitSeconds.default(60),
  }),
  flat: group({ windows: times(10, 2), expectedVariance: amount(0.01) }),
  stall: group({ readings: times(3, 2), percent: percentage(10) }),
  repeat: group({ readings: times(5, 2), decimals: wholeNumber(0, 15).default(4) }),
  divergence: group({ windows: times(5), sigmas: amount(3), others: times(2, 2) }),
  backfill: group({ maxHours: amount(24), minBand: z.enum(BANDS).default('medium') }),
  sourceCoverage: light,
  alertConfidence: light,
  backfillQueue: group({ yellow: times(1), red: times(3), redAfterHours: amount(4) }),
});

const label = text.max(100, { error: 'give at most 100 characters' });

const source = z.strictObject({
  type: label,
  everySeconds: numberBetween(0.001, 366 * 86_400, 'number of seconds'),
  grade: z.enum(['A', 'B', 'C']),
  band: z.enum(BANDS),
  owner: label.optional(),
  authoritative: z.boolean().default(false),
  expectedVariance: numberBetween(0, Number.MAX_SAFE_INTEGER).optional(),
  ignore: z.array(z.enum(STALE_SIGNS)).optional(),
  fetchRange: callable<FeedSource['fetchRange']>('a function').optional(),
});

const alertRule = z.strictObject({ type: label, when: query, severity: z.enum(ALERT_SEVERITIES) });

export const feedsSchema = z.strictObject({
  ...taskShape,
  from: text,
  columns: z
    .strictObject({
      source: text.default('source_id'),
      time: text.default('timestamp_utc'),
      value: text.default('value'),
    })
    .prefault({}),
  windowSeconds: wholeNumber(1, 86_400).default(300),
  latencySeconds: waitSeconds.default(0),
  sources: z
    .record(label, source)
    .refine((all) => Object.keys(all).length > 0 && Object.keys(all).length <= MAX_SOURCES, {
      error: `declare from 1 to ${MAX_SOURCES} sources`,
    }),
  alerts: z
    .record(nodeName, alertRule)
    .refine((all) => Object.keys(all).length <= MAX_ALERT_RULES, {
      error: `declare up to ${MAX_ALERT_RULES} rules`,
    })
    .default({}),
  thresholds: thresholds.prefault({}),
});

const age = numberBetween(0.001, 1e7, 'number of minutes').optional();

export const freshnessSchema = z
  .strictObject({ warnAfterMinutes: age, errorAfterMinutes: age, column: text.optional() })
  .refine((ages) => ages.warnAfterMinutes ?? ages.errorAfterMinutes, {
    error: 'give warnAfterMinutes, errorAfterMinutes or both',
  })
  .refine(
    ({ warnAfterMinutes = 0, errorAfterMinutes = Infinity }) =>
      warnAfterMinutes <= errorAfterMinutes,
    {
      error: 'warns later than it fails; swap the two ages',
    },
  );
