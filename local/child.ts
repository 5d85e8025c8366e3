// The process in which a local run loads the user's code and DuckDB.

import { join } from 'node:path';
import { adviceFor } from '../compiler/advice.ts';
import { codeHashOf } from '../compiler/compile-placement.ts';
import { SqlParser } from '../compiler/sql-parser.ts';
import { compileWithViewsStored } from '../compiler/stored-views.ts';
import type { Ledger } from '../lambdas/ledger/ledger.ts';
import type { LmdbLedger } from '../lambdas/ledger/lmdb-ledger.ts';
import type { Places, StepRequest, StepWorld } from '../lambdas/protocol/step.ts';
import { SparkSubmit } from '../lambdas/spark/spark-submit.ts';
import { keepSpareInstance } from '../lambdas/sql/instances.ts';
import { storeStandIns } from '../lambdas/step/stand-ins.ts';
import { FolderExportFiles } from '../lambdas/store/folder-export-files.ts';
import type { ObjectStore } from '../lambdas/store/object-store.ts';
import { type Methods, serve } from '../lambdas/worker/serve.ts';
import { checkPlan, diffEntities, previewEntity, runStep } from '../lambdas/worker/wiring.ts';
import { deferredTo } from '../pipeline/deferral.ts';
import type { PipelineDefinition } from '../pipeline/definition.ts';
import { PipelineExecutionError } from '../pipeline/errors.ts';
import { splitKey } from '../pipeline/names.ts';
import { packageFile, SPARK_DRIVER } from '../pipeline/package-file.ts';
import { deployedAs } from '../pipeline/params.ts';
import type { Plan } from '../pipeline/plan.ts';
import { nodeOf } from '../pipeline/plan.ts';
import type { RunScope } from '../pipeline/run-options.ts';
import { deferredLake } from './deferred-lake.ts';
import { hideDeclaredSecrets, readSecret } from './environment-secrets.ts';
import type { Folders } from './folders.ts';
import { storesIn } from './folders.ts';
import { localPeers } from './local-peers.ts';
import type { ChildSetup } from './local-workers.ts';
import type { KeepCode, Start } from './run-bundle.ts';
import { UserCode } from './user-code.ts';

const userCode = new UserCode();

let ledger: Promise<LmdbLedger> | undefined;

function ledgerIn(folders: Folders): Promise<Ledger> {
  ledger ??= import('./local-ledger.ts').then(({ openLedger }) => openLedger(folders));
  return ledger;
}

const deferredLakes = new Map<string | undefined, ObjectStore>();

/** Finding a stack takes a request, and an engine serves many runs. */
async function lakeDeferredTo(folders: Folders, scope: RunScope): Promise<ObjectStore> {
  const lake = deferredLakes.get(deferredTo(scope)) ?? (await deferredLake(folders, scope));
  deferredLakes.set(deferredTo(scope), lake);
  return lake;
}

let places: Promise<Places> | undefined;

const methods = (keepCode: KeepCode): Methods<ChildSetup> => ({
  compile: async (_request, { setup: { folders, storedNames = [] } }) => {
    const [, loaded] = await Promise.all([
      SqlParser.open().then(keepSpareInstance),
      userCode.toCompile(folders.entry),
    ]);
    const plan = await compileWithViewsStored(loaded, folders.project, storedNames);
    keepCode('compile');
    return deployedAs(plan, folders.stage);
  },

  check: async ({ plan, ...options }, { setup, folder, ...controls }) => {
    const world = {
      ...(await placesOf(setup, plan)),
      plan,
      readSecret,
      definition: () => userCode.toCall(setup.folders.entry),
      database: { folder },
    };
    const checked = await checkPlan(options, world, controls);
    return { ...checked, warnings: [...adviceFor(plan), ...checked.warnings] };
  },

  preview: async (options, { setup, folder, ...controls }) => {
    const preview = await previewEntity(options, await worldOf(setup, folder), controls);
    keepCode('preview');
    return preview;
  },

  diff: async (options, { setup, folder, ...controls }) =>
    diffEntities(options, await worldOf(setup, folder), controls),

  step: async (request, { setup, folder, ...controls }) => {
    keepSpareInstance();
    const world = await worldOf(setup, folder);
    const definition = async (): Promise<PipelineDefinition> =>
      requirePlanned(await world.definition(), world.plan, request);
    const result = await runStep(request, { ...world, definition }, controls);
    keepCode(`step ${request.entity.split(':')[0]}`);
    return result;
  },

  standIn: async (request, { setup: { folders, plan, memoryLimitMiB }, folder, log }) => {
    const { lake } = storesIn(folders);
    const database = { folder, memoryLimitMiB };
    await storeStandIns({ lake, plan: plan as Plan, database }, request, log);
  },

  forget: async () => {
    await (await ledger)?.close();
    [ledger, places] = [undefined, undefined];
    deferredLakes.clear();
    return userCode.unload();
  },
});

export const start: Start = (keepCode) => serve(methods(keepCode));

async function worldOf(setup: ChildSetup, folder: string): Promise<StepWorld> {
  const plan = setup.plan as Plan;
  hideDeclaredSecrets(plan);
  places ??= placesOf(setup, plan);
  return {
    ...(await places),
    plan,
    givenRows: setup.givenRows,
    readSecret,
    definition: () => userCode.toCall(setup.folders.entry),
    database: { folder, memoryLimitMiB: setup.memoryLimitMiB },
  };
}

async function placesOf(
  { folders, settings, sparkMaster }: ChildSetup,
  plan: Plan,
): Promise<Places> {
  const driver = packageFile(SPARK_DRIVER);
  const spark = new SparkSubmit(driver, join(folders.state, 'logs', 'spark'), sparkMaster);
  if (!settings)
    return {
      ...storesIn(folders),
      exportFiles: new FolderExportFiles(folders.exports),
      spark,
      peers: localPeers(folders),
      ledger: () => ledgerIn(folders),
      deferredLake: (scope) => lakeDeferredTo(folders, scope),
    };
  const { awsPlaces } = await import('../lambdas/aws/aws-places.ts');
  return { ...awsPlaces(settings, plan, driver), ...(sparkMaster && { spark }) };
}

/**
 * The pipeline file may be edited while an engine runs. The engine must refuse code that differs
 * from what its heartbeat reports.
 */
function requirePlanned(
  loaded: PipelineDefinition,
  plan: Plan,
  { entity: key }: StepRequest,
): PipelineDefinition {
  const entity = nodeOf(plan, key);
  if (entity?.kind !== 'entity' || !entity.placement) return loaded;
  const { layer, name } = splitKey(entity.key);
  if (codeHashOf(loaded[layer]?.[name] ?? {}) === entity.placement.codeHash) return loaded;
  throw new PipelineExecutionError(`The code of ${key} has changed since its engine started.`, {
    suggestion: 'Restart the engine.',
  });
}
