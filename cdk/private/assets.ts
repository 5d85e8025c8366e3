import { copyFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { AssetHashType, DockerImage } from 'aws-cdk-lib';
import { type Architecture, Code } from 'aws-cdk-lib/aws-lambda';
import { type BuildOptions, buildSync } from 'esbuild';
import { PLAN_FILE, SPARK_DRIVER_FILE } from '../../pipeline/aws-settings.ts';
import { fingerprint } from '../../pipeline/fingerprint.ts';
import { packageFile } from '../../pipeline/package-file.ts';
import type { Plan } from '../../pipeline/plan.ts';
import { addDuckDbBinding } from './duckdb-binding.ts';

const BUNDLE: BuildOptions = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
  mainFields: ['module', 'main'],
  // Step Functions tells errors apart by name.
  keepNames: true,
  logLevel: 'error',
  // CommonJS dependencies expect these.
  banner: {
    js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url), __dirname = import.meta.dirname, __filename = import.meta.filename;",
  },
};

/** The code of the light handlers. They get the Plan, and none of the user's code. */
export function lightCode(plan: Plan): Code {
  return asset(['light', plan], plan, (folder) => bundleHandlers('light-main.js', folder));
}

export function workerCode(plan: Plan, entry: string, architecture: Architecture): Code {
  return asset(['worker', plan, entry, architecture.name], plan, (folder) => {
    bundleHandlers('worker-main.js', folder);
    bundleChild(entry, architecture, folder);
  });
}

const DOCKERFILE = `FROM public.ecr.aws/docker/library/node:24-slim
COPY . /steplake
USER node
CMD ["node", "/steplake/index.mjs"]
`;

/** Fills a folder with all that Docker needs to build an engine: the worker's code, with another entry point. */
export function writeEngineContext(
  plan: Plan,
  entry: string,
  architecture: Architecture,
  folder: string,
): void {
  writeFileSync(join(folder, PLAN_FILE), JSON.stringify(plan));
  writeFileSync(join(folder, 'Dockerfile'), DOCKERFILE);
  bundleHandlers('engine-main.js', folder);
  bundleChild(entry, architecture, folder);
}

function bundleChild(entry: string, architecture: Architecture, folder: string): void {
  const contents = `
    import { serveSteps } from ${JSON.stringify(packageFile('dist/lambdas/aws/child-main.js'))};
    serveSteps(async () => (await import(${JSON.stringify(entry)})).default);`;
  buildSync({
    ...BUNDLE,
    stdin: { contents, resolveDir: dirname(entry) },
    absWorkingDir: dirname(entry),
    alias: { steplake: packageFile('dist/pipeline/index.js') },
    external: ['@duckdb/node-bindings-*'],
    outfile: join(folder, 'child.mjs'),
  });
  copyFileSync(packageFile('dist/lambdas/spark/driver.py'), join(folder, SPARK_DRIVER_FILE));
  addDuckDbBinding(folder, architecture);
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
