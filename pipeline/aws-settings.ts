/** Where a deployed pipeline keeps things. The construct writes it, and the Lambdas read it. */
export interface AwsSettings {
  readonly lakeBucket: string;
  /** Ends with a slash. */
  readonly lakePrefix: string;
  readonly landingBucket: string;
  /** Empty, or ends with a slash. */
  readonly landingPrefix: string;
  readonly ledgerTable: string;
}

/** The environment variable that holds the settings, as JSON. */
export const SETTINGS_VARIABLE = 'STEPLAKE_SETTINGS';

/** Under the lake's prefix: the throwaway tables of validate mode. */
export const SCRATCH_FOLDER = '_validate/';

/** Beside the code, in each Lambda's asset. */
export const PLAN_FILE = 'plan.json';
