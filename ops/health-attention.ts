import type { HealthReport } from '../pipeline/health.ts';
import type { EntityKey } from '../pipeline/names.ts';
import type { Plan } from '../pipeline/plan.ts';

export interface HealthAttention {
  level: 'error' | 'warning';
  about: 'feeds' | 'freshness';
  entity?: EntityKey;
  title: string;
  details: string[];
  steps: { why: string; command?: string }[];
}

export function healthAttention(
  _report: HealthReport,
  _plan: Plan,
  _options: { flags: string; polls: boolean },
): HealthAttention[] {
  return [];
}
