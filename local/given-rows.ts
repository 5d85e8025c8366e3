import { findChanged } from '../lambdas/lake/changed-entities.ts';
import type { RunRecord } from '../lambdas/ledger/records.ts';
import type { StandIn } from '../lambdas/step/stand-ins.ts';
import type { ObjectStore } from '../lambdas/store/object-store.ts';
import { deferredTo } from '../pipeline/deferral.ts';
import { PipelineConfigurationError } from '../pipeline/errors.ts';
import { tableName } from '../pipeline/names.ts';
import { requireParams } from '../pipeline/params.ts';
import type { Plan } from '../pipeline/plan.ts';
import type { RunOptions } from '../pipeline/run-options.ts';
import { findBronzeFirst, reselectNodes, selectNodes } from '../pipeline/selection.ts';
import { listSome } from '../pipeline/text.ts';
import type { Workers } from './local-workers.ts';

export type GivenRows = Readonly<Record<string, readonly object[]>>;

type Given = StandIn & { readonly rows: readonly object[] };

/**
 * Hands a test's rows to the workers. Those of a selected bronze entity are its source. Any others
 * are stored now as the entity's table, so this returns the run's `exclude` with such entities added.
 */
export async function giveRows(
  { workers, plan, lake }: { workers: Workers; plan: Plan; lake: ObjectStore },
  sources: GivenRows | undefined,
  options: RunOptions,
  begun?: RunRecord,
): Promise<RunOptions['exclude']> {
  if (!sources) return options.exclude;
  const scope = begun ?? options;
  const given = resolve(plan, sources);
  const nodes = begun
    ? reselectNodes(plan, begun)
    : selectNodes(plan, { ...options, changed: await findChanged(lake, plan, options) });
  const selected = new Set(nodes.map(({ key }) => key));
  const isSource = ({ key }: Given): boolean => selected.has(key) && key.startsWith('bronze:');
  workers.giveRows(Object.fromEntries(given.filter(isSource).map(({ key, rows }) => [key, rows])));

  const standIns = given.filter((one) => !isSource(one));
  const [first] = standIns;
  if (!first) return options.exclude;
  if (deferredTo(scope)) {
    throw new PipelineConfigurationError(
      `sources gives the rows of ${tableName(first.key)}, and the run would read them from ${deferredTo(scope)}.`,
      { suggestion: 'Give rows, or defer, but not both.' },
    );
  }
  const unbuilt = standIns.map(({ key }) => key).filter((key) => selected.has(key));
  if (!begun && unbuilt.length > 0 && unbuilt.length === selected.size) {
    throw new PipelineConfigurationError(
      `sources gives the rows of ${listSome(unbuilt.map(tableName))}, so nothing that is selected is left to run.`,
      { suggestion: 'Give the rows of the tables that the model reads, and not its own.' },
    );
  }
  requireParams(plan, scope.params);
  const { params, asOf = new Date().toISOString() } = scope;
  await workers.storeStandIns?.({ standIns, params, asOf, force: options.force });

  // A resume keeps the selection that its run began with.
  if (begun) return options.exclude && begun.exclude;
  return unbuilt.length > 0 ? [...(options.exclude ?? []), ...unbuilt] : options.exclude;
}

function resolve(plan: Plan, sources: GivenRows): Given[] {
  const given: Given[] = [];
  for (const [name, rows] of Object.entries(sources)) {
    const { key } = findBronzeFirst(plan, name);
    if (!Array.isArray(rows))
      throw new PipelineConfigurationError(`sources must give ${name} an array of rows.`);
    const twin = given.find((one) => one.key === key);
    if (twin) {
      throw new PipelineConfigurationError(`sources has both ${twin.name} and ${name}.`, {
        suggestion: 'They are the same entity, so give one.',
      });
    }
    given.push({ key, name, rows });
  }
  return given;
}
