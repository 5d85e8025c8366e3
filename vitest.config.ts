import { defineConfig } from 'vitest/config';

// No test may find real credentials, ask a metadata service for some, or call home.
const env = {
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  AWS_REGION: 'us-east-1',
  AWS_EC2_METADATA_DISABLED: 'true',
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
};

// These need nothing but Node. They run with the conformance suite so that `npm test` stays quick.
const LONG = [
  'test/cdk/{bundling,first-deploy,steplake}.test.ts',
  'test/cli/advice.test.ts',
  'test/cli/changes.test.ts',
  'test/cli/{failures,json-output}.test.ts',
  'test/cli/preview.test.ts',
  'test/cli/uniformity.test.ts',
  'test/cli/{add,commands,effects,sensors,story}.test.ts',
  'test/compatibility/{format-1,migration,names}.test.ts',
  'test/compiler/{inlining,views}.test.ts',
  'test/lambdas/lineage/{descriptions,pipeline}.test.ts',
  'test/lambdas/lineage/{sensitivity,withholding}.test.ts',
  'test/lambdas/maintenance/erase/rows.test.ts',
  'test/lambdas/run/notify/webhook.test.ts',
  'test/lambdas/run/{processes,resilience}.test.ts',
  'test/lambdas/sources/masking.test.ts',
  'test/lambdas/sources/{followed-key,large}.test.ts',
  'test/lambdas/step/preview/{compare-rows,diff}.test.ts',
  'test/lambdas/step/{backfill,check,lost-input,modes}.test.ts',
  'test/lambdas/tasks/checks/checks.test.ts',
  'test/lambdas/tasks/effects/{configuration,reads}.test.ts',
  'test/lambdas/tasks/exports/function-export.test.ts',
  'test/lambdas/tasks/health/{backfill,broken-source,feeds}.test.ts',
  'test/lambdas/write/write-modes.test.ts',
  'test/local/{defer,model-tests}.test.ts',
  'test/ops/health-attention.test.ts',
  'test/ops/init.test.ts',
  'test/ops/marker.test.ts',
  'test/ops/page.test.ts',
  'test/refresh/refreshing.test.ts',
  'test/simulation/simulation.test.ts',
  'test/{cli,ops}/erase.test.ts',
];

const shared = { env, isolate: false, testTimeout: 120_000, hookTimeout: 120_000 };

export default defineConfig({
  test: {
    maxWorkers: '100%',
    projects: [
      {
        test: {
          ...shared,
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/conformance/**', ...LONG],
        },
      },
      {
        test: {
          ...shared,
          name: 'conformance',
          include: ['test/conformance/*.test.ts', ...LONG],
          testTimeout: 600_000,
          hookTimeout: 600_000,
        },
      },
    ],
  },
});
