import { Duration } from 'aws-cdk-lib';
import {
  Alarm,
  AlarmStatusWidget,
  ComparisonOperator,
  Dashboard,
  GraphWidget,
  LogQueryWidget,
  type Metric,
  type MetricOptions,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import type { MetricName } from '../../pipeline/aws-settings.ts';
import { refusal } from '../../pipeline/schema/validate.ts';
import type { Channels } from './channels.ts';
import { LONGEST_ALARM_MINUTES } from './schedules.ts';

export interface MonitoringProps {
  readonly metric: (name: MetricName, options?: MetricOptions) => Metric;
  readonly stateMachine: IStateMachine;
  readonly channels: Channels;
  readonly undelivered: IQueue;
  readonly logGroup: ILogGroup;
  readonly worker: IFunction;
  readonly maintenance?: IFunction;
  readonly expectRunWithin?: Duration;
  /** What `--stack` takes, for the commands in the alarms' descriptions. */
  readonly stack: string;
}

/** Alarms, which go to the pipeline's topic, and the dashboard. */
export class Monitoring extends Construct {
  readonly alarms: Alarm[] = [];

  constructor(scope: Construct, props: MonitoringProps) {
    super(scope, 'Monitoring');
    const { metric, stateMachine, channels, undelivered, maintenance, expectRunWithin, stack } =
      props;
    const deadLetters = channels.deadLetterQueue.metricApproximateNumberOfMessagesVisible();

    // Step Functions' own metric, so that it also counts an execution that died before it could report.
    this.onAny(
      'Failed',
      stateMachine.metricFailed(),
      `A run failed. See: steplake runs --stack ${stack}`,
    );
    this.onAny(
      'BreakerOpen',
      metric('BreakerOpened'),
      `The breaker opened, so the failures likely share a cause. See: steplake show last --stack ${stack}`,
    );
    this.onAny(
      'DeadLetters',
      deadLetters,
      `Entities failed for good. See: steplake dlq --stack ${stack}`,
    );
    this.onAny(
      'Undelivered',
      undelivered.metricApproximateNumberOfMessagesVisible(),
      'A tick or an event could not be delivered, so a run may be missing.',
    );
    if (maintenance)
      this.onAny(
        'MaintenanceFailed',
        maintenance.metricErrors(),
        `Maintenance failed. Try: steplake maintain --stack ${stack}`,
      );
    if (expectRunWithin) this.onSilence(metric, expectRunWithin);
    for (const alarm of this.alarms) alarm.addAlarmAction(new SnsAction(channels.topic));

    const graph = (title: string, left: Metric[]): GraphWidget =>
      new GraphWidget({ title, left, width: 8 });
    const ours = (...names: MetricName[]): Metric[] => names.map((name) => metric(name));
    // By name, because emulators that skip alarms cannot resolve their attributes.
    const named = this.alarms.map(({ node, alarmName }) =>
      Alarm.fromAlarmName(this, `${node.id}ByName`, alarmName),
    );
    new Dashboard(this, 'Dashboard', {
      widgets: [
        [new AlarmStatusWidget({ alarms: named, width: 24, height: 3 })],
        [
          graph('Runs', ours('RunsSucceeded', 'RunsFailed', 'TriggersDeferred')),
          graph('Run duration', [metric('RunSeconds', { statistic: 'Maximum' })]),
          graph('Failures', [...ours('EntitiesFailed', 'BreakerOpened'), deadLetters]),
        ],
        [
          graph('Rows', ours('RowsRead', 'RowsWritten')),
          graph('Rows quarantined', ours('RowsQuarantined')),
          graph('Longest step (Lambda ends at 15 minutes)', [
            props.worker.metricDuration({ statistic: 'Maximum' }),
          ]),
        ],
        [
          new LogQueryWidget({
            title: 'Errors',
            width: 24,
            logGroupNames: [props.logGroup.logGroupName],
            queryLines: [
              'fields @timestamp, runId, entity, message',
              'filter level = "ERROR"',
              'sort @timestamp desc',
              'limit 50',
            ],
          }),
        ],
      ],
    });
  }

  private onAny(id: string, metric: Metric, alarmDescription: string): void {
    this.alarms.push(
      metric.createAlarm(this, id, {
        alarmDescription,
        threshold: 1,
        evaluationPeriods: 1,
        treatMissingData: TreatMissingData.NOT_BREACHING,
      }),
    );
  }

  private onSilence(metric: MonitoringProps['metric'], silence: Duration): void {
    const minutes = silence.toMinutes({ integral: false });
    if (minutes > LONGEST_ALARM_MINUTES)
      throw refusal('expectRunWithin', [
        `it is ${silence.toHumanString()}; CloudWatch allows up to 7 days`,
      ]);
    // Beyond a day, CloudWatch wants periods of an hour or more.
    const period = minutes > 6 * 60 ? 60 : 5;
    this.alarms.push(
      metric('ScheduledRuns', { period: Duration.minutes(period) }).createAlarm(
        this,
        'NoRunOnSchedule',
        {
          alarmDescription: `No scheduled run has ended for ${silence.toHumanString()}. A run may be stuck, or the schedule off.`,
          comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
          threshold: 1,
          evaluationPeriods: Math.ceil(minutes / period),
          treatMissingData: TreatMissingData.BREACHING,
        },
      ),
    );
  }
}
