import { readFileSync } from 'node:fs';
import { type AwsSettings, PLAN_FILE, SETTINGS_VARIABLE } from '../../pipeline/aws-settings.ts';
import type { Plan } from '../../pipeline/plan.ts';

export function deployedSettings(): AwsSettings {
  return JSON.parse(process.env[SETTINGS_VARIABLE] as string) as AwsSettings;
}

/** Once bundled, this module's URL is that of the asset's own entry file. */
export function deployedPlan(): Plan {
  return JSON.parse(readFileSync(new URL(PLAN_FILE, import.meta.url), 'utf8')) as Plan;
}
