import { copyFileSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Annotations, AssetHashType, DockerImage } from 'aws-cdk-lib';
import { Architecture, Code } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { buildSync } from 'esbuild';
import * as z from 'zod';
import { PLAN_FILE, SPARK_DRIVER_FILE } from '../../pipeline/aws-settings.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { fingerprint } from '../../pipeline/fingerprint.ts';
import { packageFile, SPARK_DRIVER } from '../../pipeline/package-file.ts';
import { exportsTo, feedsOf, type Plan, tasksOf } from '../../pipeline/plan.ts';
import { validate } from '../../pipeline/schema/validate.ts';
import { needsUserCode } from '../../pipeline/traits.ts';
import type { SteplakeProps } from '../props.ts';
import { BUNDLE } from './bundling/options.ts';
import type { BundleRequest, BundleWarning } from './bundling/request.ts';
import { callSync } from './call-sync.ts';

/** What the worker and the engines are built from. */
export interface CodeSource {
  readonly props: Pick<SteplakeProps, 'architecture' | 'bundling'>;
  readonly entry: string;
  readonly plan: Plan;
}

const LAMBDA_LIMIT_MIB = 250;

const bundlingSchema = z.strictObject({
  files: z.array(z.string().min(1, { error: 'give a path or a glob' })).default([]),
  nodeModules: z
    .array(
      z.string().regex(/^(@[\w.-]+\/)?\w[\w.-]*$/, { error: "give a package's name, as in sharp" }),
    )
    .default([]),
});

/** The code of the light handlers. They get the Plan, and none of the user's code. */
export function lightCode(plan: Plan): Code {
  return asset(['light', plan], plan, (folder) => bundleHandlers('light-main.js', folder));
}

export function workerCode(scope: Construct, source: CodeSource): Code {
  const request = requestOf(source);
  return asset(['worker', source.plan, request], source.plan, (folder) => {
    bundleHandlers('worker-main.js', folder);
    for (const { id, message } of bundleChild({ ...request, folder }))
      Annotations.of(scope).addWarningV2(`steplake:${id}`, message);
    requireFitsLambda(folder);
  });
}

const DOCKERFILE = `FROM public.ecr.aws/docker/library/node:24-slim
COPY . /steplake
USER node
CMD ["node", "/steplake/index.mjs"]
`;

/** Fills a folder with all that Docker needs to build an engine: the worker's code, with another entry point. */
export function writeEngineContext(source: CodeSource, folder: string): void {
  writeFileSync(join(folder, PLAN_FILE), JSON.stringify(source.plan));
  writeFileSync(join(folder, 'Dockerfile'), DOCKERFILE);
  bundleHandlers('engine-main.js', folder);
  // Its warnings are the same as the worker's.
  bundleChild({ ...requestOf(source), folder });
}

function requestOf({ props, entry, plan }: CodeSource): Omit<BundleRequest, 'folder'> {
  return {
    ...validate(bundlingSchema, props.bundling ?? {}, 'bundling'),
    entry,
    cpu: props.architecture?.name === Architecture.ARM_64.name ? 'arm64' : 'x64',
    runsUserCode:
      plan.entities.some(({ source }) => needsUserCode(source)) ||
      tasksOf(plan, 'effect').length > 0 ||
      exportsTo(plan, 'function').length > 0 ||
      (feedsOf(plan)?.sources.some(({ canFetch }) => canFetch) ?? false),
  };
}

function bundleChild(request: BundleRequest): BundleWarning[] {
  const driver = packageFile(SPARK_DRIVER);
  copyFileSync(driver, join(request.folder, SPARK_DRIVER_FILE));
  const bundler = 'dist/cdk/private/bundling/main.js';
  return callSync<{ warnings: BundleWarning[] }>(bundler, JSON.stringify(request)).warnings;
}

function requireFitsLambda(folder: string): void {
  const bytes = readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .map((name) => statSync(join(folder, name)))
    .reduce((sum, stats) => sum + (stats.isFile() ? stats.size : 0), 0);
  const mebibytes = Math.ceil(bytes / 2 ** 20);
  if (mebibytes <= LAMBDA_LIMIT_MIB) return;
  throw new PipelineConfigurationError(
    `The worker's code takes ${mebibytes} MiB, and Lambda allows ${LAMBDA_LIMIT_MIB}.`,
    { suggestion: 'List less in bundling.files and bundling.nodeModules. Keep large data in S3.' },
  );
}

function bundleHandlers(main: string, folder: string): void {
  buildSync({
    ...BUNDLE,
    absWorkingDir: packageFile('.'),
    entryPoints: [packageFile(`dist/lambdas/aws/${main}`)],
    outfile: join(folder, 'index.mjs'),
  });
}

function asset(identity: unknown, plan: Plan, build: (folder: string) => void): Code {
  const tryBundle = (folder: string): boolean => {
    writeFileSync(join(folder, PLAN_FILE), JSON.stringify(plan));
    build(folder);
    return true;
  };
  return Code.fromAsset(packageFile('dist/lambdas'), {
    assetHashType: AssetHashType.OUTPUT,
    bundling: {
      // This image is never pulled, as local bundling always succeeds or throws.
      image: DockerImage.fromRegistry('none'),
      // CDK builds once for equal options, so they must differ wherever the asset does.
      command: [fingerprint(identity)],
      local: { tryBundle },
    },
  });
}
