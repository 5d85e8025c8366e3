import {
  CancelJobRunCommand,
  EMRServerlessClient,
  GetJobRunCommand,
  StartJobRunCommand,
} from '@aws-sdk/client-emr-serverless';
import type { EmrSettings } from '../../pipeline/aws-settings.ts';
import {
  JOB_FILES,
  type JobAddress,
  type JobRequest,
  type SparkLauncher,
} from '../protocol/spark-launcher.ts';
import { CLIENT_CONFIG } from './clients.ts';

// The most that a batch job may be given. Without a limit, EMR would choose 12 hours.
const LONGEST_JOB_MINUTES = 10_080;
const ENDED = ['SUCCESS', 'FAILED', 'CANCELLING', 'CANCELLED'];

export class EmrServerless implements SparkLauncher {
  readonly startsOnce = true;
  private readonly client = new EMRServerlessClient(CLIENT_CONFIG);

  constructor(
    readonly driver: string,
    private readonly settings: EmrSettings,
  ) {}

  async start({ id, name, folder, conf, timeoutMinutes = Infinity }: JobRequest): Promise<string> {
    const { jobRunId } = await this.client.send(
      new StartJobRunCommand({
        ...this.settings,
        clientToken: id,
        name,
        jobDriver: {
          sparkSubmit: {
            entryPoint: `${folder}/${JOB_FILES.driver}`,
            entryPointArguments: [folder],
          },
        },
        ...(Object.keys(conf).length > 0 && {
          configurationOverrides: {
            applicationConfiguration: [{ classification: 'spark-defaults', properties: conf }],
          },
        }),
        executionTimeoutMinutes: Math.min(Math.ceil(timeoutMinutes), LONGEST_JOB_MINUTES),
        // EMR must not retry, because the entity's retry policy does, with a new folder for each
        // attempt.
        retryPolicy: { maxAttempts: 1 },
      }),
    );
    return jobRunId as string;
  }

  async describe({ handle: jobRunId }: JobAddress): ReturnType<SparkLauncher['describe']> {
    if (!jobRunId) return undefined;
    const { jobRun } = await this.client.send(
      new GetJobRunCommand({ applicationId: this.settings.applicationId, jobRunId }),
    );
    if (!ENDED.includes(jobRun?.state ?? '')) return 'running';
    return {
      ended:
        `EMR Serverless job run ${jobRunId} is ${jobRun?.state}. ${jobRun?.stateDetails ?? ''}`.trim(),
    };
  }

  async cancel(job: JobAddress): Promise<void> {
    if ((await this.describe(job)) !== 'running') return;
    await this.client.send(
      new CancelJobRunCommand({ applicationId: this.settings.applicationId, jobRunId: job.handle }),
    );
  }
}
