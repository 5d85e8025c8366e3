import { fileURLToPath } from 'node:url';
import { createJiti } from 'jiti';
import * as connectors from '../connectors/index.ts';
import type { PipelineDefinition } from '../pipeline/definition.ts';
import { formatUserTrace, toErrorRecord } from '../pipeline/error-record.ts';
import { PipelineConfigurationError } from '../pipeline/errors.ts';
import * as steplake from '../pipeline/index.ts';
import { pointStacksAtTypeScript } from './jiti-places.ts';

/** Imports a pipeline file, TypeScript or not, and gives its default export. */
export async function loadPipeline(entry: string): Promise<PipelineDefinition> {
  // The file gets the steplake that is running it, whether or not one is installed beside it.
  const virtualModules = { steplake, 'steplake/connectors': connectors };
  const jiti = createJiti(entry, { virtualModules, tsconfigPaths: true });
  pointStacksAtTypeScript();
  const module = await jiti
    .import<{ default?: PipelineDefinition }>(entry)
    .catch((thrown: unknown) => {
      const error = toErrorRecord(thrown);
      const { name, message } = error;
      if (name === PipelineConfigurationError.name) throw thrown;
      throw new PipelineConfigurationError(
        `${entry} could not be loaded. ${name}: ${message.trim()}\n${formatUserTrace(error)}`.trim(),
      );
    });
  if (Object.hasOwn(module, 'default') && module.default) return module.default;
  throw new PipelineConfigurationError(`${entry} has no default export.`, {
    suggestion: 'End it with: export default definePipeline({ … });',
  });
}

/** The file that `loadPipeline` takes an import to mean, if there is one. */
export function resolveImport(name: string, importer: string): string | undefined {
  const url = createJiti(importer, { tsconfigPaths: true }).esmResolve(name, { try: true });
  return url?.startsWith('file:') ? fileURLToPath(url) : undefined;
}
