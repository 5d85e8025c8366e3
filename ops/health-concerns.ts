import { type HealthReport, type Indicators, LIGHT_NAMES, type Light } from '../pipeline/health.ts';

export type ConcernLevel = Exclude<Light, 'green'>;

const FRESHNESS_LIGHTS = { fresh: 'green', warning: 'yellow', error: 'red' } as const;

/** What is wrong at a level or worse, each in a few words. A monitor acts when there is any. */
export function concernsIn(report: HealthReport, level: ConcernLevel): string[] {
  const { asOf, whyNotCurrent, indicators, sources, watchdog, freshness } = report;
  const concerns: string[] = [];
  const note = (light: Light, text: string): void => {
    if (light === 'red' || light === level) concerns.push(text);
  };

  if (!asOf) return ['no run has judged feeds or freshness'];
  // A table goes on ageing while the view is behind.
  for (const { entity, status } of freshness)
    note(FRESHNESS_LIGHTS[status], `${entity} is past its ${status} age`);
  if (whyNotCurrent) return [`the view is not current: ${whyNotCurrent}`, ...concerns];
  for (const [name, light] of Object.entries(indicators ?? {}))
    note(light, `${LIGHT_NAMES[name as keyof Indicators]} is ${light}`);
  for (const [id, { online, flags }] of Object.entries(sources))
    if (!online || flags.length > 0)
      note('yellow', `${id} is ${flags.length > 0 ? 'flagged' : 'offline'}`);
  for (const { level: crossed, metric, subject } of watchdog)
    if (crossed === 'critical') note('yellow', `${metric} of ${subject} is critical`);
  return concerns;
}
