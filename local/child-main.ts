// The process in which a local run loads the user's code and DuckDB.

import { adviceFor } from '../compiler/advice.ts';
import { compile } from '../compiler/compile.ts';
import { loadPipeline } from '../compiler/load-pipeline.ts';
import { Workspace } from '../lambdas/duckdb/workspace.ts';
import type { Ledger } from '../lambdas/ledger/ledger.ts';
import { checkPlan } from '../lambdas/step/check-plan.ts';
import { runStep } from '../lambdas/step/run-step.ts';
import type { StepRequest } from '../lambdas/step/step.ts';
import { type ChildCall, serve } from '../lambdas/worker/serve.ts';
import type { PipelineDefinition } from '../pipeline/definition.ts';
import { type Bindings, deployedAs } from '../pipeline/params.ts';
import type { Plan } from '../pipeline/plan.ts';
import { hideDeclaredSecrets, readSecret } from './environment-secrets.ts';
import type { Folders } from './folders.ts';
import { storesIn } from './folders.ts';
import { localPeers } from './local-peers.ts';
import type { ChildSetup } from './local-workers.ts';
import type { DrillOptions } from './simulation/drill.ts';

type Call = ChildCall<ChildSetup>;

let definition: Promise<PipelineDefinition> | undefined;

function definitionAt(entry: string): Promise<PipelineDefinition> {
  definition ??= loadPipeline(entry);
  return definition;
}

let ledger: Promise<Ledger> | undefined;

function ledgerIn(folders: Folders): Promise<Ledger> {
  ledger ??= import('./local-ledger.ts').then(({ openLedger }) => openLedger(folders));
  return ledger;
}

serve<ChildSetup>({
  compile: async (_request: undefined, { setup: { folders } }: Call) =>
    deployedAs(await compile(await definitionAt(folders.entry), folders.project), folders.stage),

  check: async ({ plan, bindings }: { plan: Plan; bindings: Bindings }, { folder }: Call) => ({
    problems: await Workspace.use({ folder, bindings }, (workspace) => checkPlan(workspace, plan)),
    warnings: await adviceFor(plan),
  }),

  drill: async (options: DrillOptions, { setup: { folders, plan }, folder, log }: Call) => {
    const { drill } = await import('./simulation/drill.ts');
    return drill(
      {
        folders,
        plan: plan as Plan,
        definition: await definitionAt(folders.entry),
        scratch: folder,
        log,
      },
      options,
    );
  },

  step: (request: StepRequest, { setup, folder, ...controls }: Call) => {
    const { folders, plan, givenRows, memoryLimitMiB } = setup;
    hideDeclaredSecrets(plan as Plan);
    const world = {
      ...storesIn(folders),
      plan: plan as Plan,
      definition: () => definitionAt(folders.entry),
      database: { folder, memoryLimitMiB },
      givenRows,
      readSecret,
      peers: localPeers(folders),
      ledger: () => ledgerIn(folders),
    };
    return runStep(request, world, controls);
  },
});
