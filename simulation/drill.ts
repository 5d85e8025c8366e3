import { existsSync } from 'node:fs';
import { cp, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { doubtsAbout } from '../compiler/determinism.ts';
import { Inbox } from '../lambdas/ledger/inbox.ts';
import { LmdbLedger } from '../lambdas/ledger/lmdb-ledger.ts';
import type { Folders } from '../local/folders.ts';
import { openLedger } from '../local/local-ledger.ts';
import type { PipelineDefinition } from '../pipeline/definition.ts';
import type { DrillOptions, DrillReport, SeedResult } from '../pipeline/drill-report.ts';
import { PipelineExecutionError } from '../pipeline/errors.ts';
import type { Log } from '../pipeline/log.ts';
import { type NodeKey, nameOf } from '../pipeline/names.ts';
import { type Plan, planNodes } from '../pipeline/plan.ts';
import { selectNodes } from '../pipeline/selection.ts';
import type { RunSummary } from '../pipeline/summary.ts';
import { writeTraits } from '../pipeline/traits.ts';
import { Recording } from './recording.ts';
import { Simulation } from './simulation.ts';
import { Trial } from './trial.ts';

interface DrillProject {
  readonly folders: Folders;
  readonly plan: Plan;
  readonly definition: PipelineDefinition;
  readonly scratch: string;
  readonly log: Log;
}

/** Plays seeds against a user's pipeline, built from nothing on a copy of its inputs. */
export async function drill(
  project: DrillProject,
  { seeds, firstSeed, params }: DrillOptions,
): Promise<DrillReport> {
  const { folders, plan, scratch, log } = project;
  const recording = new Recording(project.definition);
  const options = { asOf: new Date().toISOString(), params };
  const scenario = { ...(await copyInputs(project)), entry: folders.entry, plan, scratch, options };

  log({ level: 'info', message: 'recording a clean run' });
  requireSuccess((await Trial.play({ ...scenario, definition: recording.recorder() })).summary);
  const simulation = await Simulation.prepare({
    ...scenario,
    definition: recording.player(),
    repeating: repeating(plan, recording),
  });
  requireSuccess(simulation.clean.summary);

  const unstable = await simulation.instability();
  const differed = new Set(unstable.map(({ entity }) => entity));
  // Tables that are built on a nondeterministic one differ even without faults, so they are not
  // compared.
  const excused = new Set(
    differed.size > 0
      ? selectNodes(plan, { select: [...differed].map((key) => `${key}+`) }).map(({ key }) => key)
      : [],
  );

  const results: SeedResult[] = [];
  for (let seed = firstSeed; results.length < seeds; seed++) {
    const { faults, mismatches: all } = await simulation.play(seed);
    const mismatches = all.filter(({ entity }) => !excused.has(entity));
    results.push({ seed, faults, mismatches });
    log({
      level: 'info',
      message: `seed ${seed} ${mismatches.length > 0 ? 'differs' : 'matches'}: ${faults.join('; ')}`,
    });
  }

  return {
    seeds,
    faultsInjected: results.flatMap(({ faults }) => faults).length,
    mismatches: unstable.length + results.flatMap(({ mismatches }) => mismatches).length,
    nondeterministic: await nondeterministic(plan, differed),
    failedSeeds: results.filter(({ mismatches }) => mismatches.length > 0),
  };
}

async function copyInputs({
  folders,
  plan,
  scratch,
}: DrillProject): Promise<{ landing: string; base: string }> {
  const [landing, base] = [join(scratch, 'landing'), join(scratch, 'base')];
  await mkdir(base, { recursive: true });
  if (existsSync(folders.landing))
    await cp(folders.landing, landing, { recursive: true, dereference: true });

  for (const { source } of plan.entities) {
    if (source.kind !== 'handoff') continue;
    const [real, copy] = [openLedger(folders), new LmdbLedger(join(base, 'ledger'))];
    // Only the latest handoff is copied, because the upstream may have deleted earlier versions.
    for (const handoff of await new Inbox(real, source.from).latest())
      await new Inbox(copy, source.from).admit(handoff);
    await Promise.all([real.close(), copy.close()]);
  }
  return { landing, base };
}

function requireSuccess({ status, entities }: RunSummary): void {
  if (status === 'succeeded') return;
  const failures = entities.flatMap(({ entity, error }) =>
    error ? `\n  ${entity}: ${error.name}: ${error.message}` : [],
  );
  throw new PipelineExecutionError(
    `The pipeline fails with no fault at all, so there is nothing to compare with.${failures.join('')}`,
    {
      suggestion: 'Fix that first.',
    },
  );
}

/**
 * The entities that a second run is expected to load again: new pulls, and those that may have been
 * built from an incomplete input.
 */
function repeating({ entities }: Plan, { paged }: Recording): string[] {
  return entities
    .filter(({ key, source, write, onUpstreamFailure, after }) => {
      const pullsAgain =
        source.kind === 'extract' && (!paged.has(nameOf(key)) || writeTraits(write).replacesTable);
      return pullsAgain || onUpstreamFailure === 'continue' || after !== undefined;
    })
    .map(({ key }) => `${key}+`);
}

async function nondeterministic(
  plan: Plan,
  differed: ReadonlySet<NodeKey>,
): Promise<DrillReport['nondeterministic']> {
  const doubts = await doubtsAbout(plan);
  return planNodes(plan).flatMap(({ key, upstream }) => {
    const isOrigin = differed.has(key) && !upstream.some((input) => differed.has(input));
    const unexplained =
      'two clean runs differ; look for ties in an order by, a sum of doubles, or code that reads the clock';
    const reason = doubts.get(key)?.join(', and ') ?? (isOrigin && unexplained);
    return reason ? { entity: key, reason, differed: differed.has(key) } : [];
  });
}
