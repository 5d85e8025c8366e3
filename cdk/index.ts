export type { MetricName } from '../pipeline/aws-settings.ts';
export type {
  Expression,
  LandingTriggerProps,
  MaintenanceProps,
  Schedule,
  ScheduleProps,
  SteplakeProps,
} from './props.ts';
export { Steplake } from './steplake.ts';
