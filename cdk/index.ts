export type { MetricName } from '../pipeline/aws-settings.ts';
export type {
  EngineGroupProps,
  Expression,
  LandingTriggerProps,
  MaintenanceProps,
  Schedule,
  ScheduleProps,
  SparkProps,
  SteplakeProps,
} from './props.ts';
export { Steplake } from './steplake.ts';
