import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import {
  type AwsSettings,
  ENGINE_VARIABLE,
  type EngineSettings,
  PLAN_FILE,
  SETTINGS_VARIABLE,
  SPARK_DRIVER_FILE,
} from '../../pipeline/aws-settings.ts';
import type { Plan } from '../../pipeline/plan.ts';

export function deployedSettings(): AwsSettings {
  return JSON.parse(process.env[SETTINGS_VARIABLE] as string) as AwsSettings;
}

/** Once bundled, this module's URL is that of the asset's own entry file. */
export function deployedPlan(): Plan {
  return JSON.parse(readFileSync(new URL(PLAN_FILE, import.meta.url), 'utf8')) as Plan;
}

export function deployedSparkDriver(): string {
  return fileURLToPath(new URL(SPARK_DRIVER_FILE, import.meta.url));
}

/** Undefined on Lambda. */
export function deployedEngine(): EngineSettings | undefined {
  const json = process.env[ENGINE_VARIABLE];
  return json ? (JSON.parse(json) as EngineSettings) : undefined;
}
