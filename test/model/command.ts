import fc from 'fast-check';
import type { Stage } from './stage.ts';

/** A choice among things that are known only when the command runs. It shrinks to the first. */
export const pick = fc.nat({ max: 59 });

/** True about once in so many draws. It shrinks to false. */
export const oneIn = (times: number) =>
  fc.nat({ max: times - 1 }).map((drawn) => drawn === times - 1);

export const oneOf = <Item>(items: readonly Item[], choice: number) => items[choice % items.length];

/**
 * A fast-check command that acts on one of the targets which the stage has at that point, so that
 * most commands have something to act on. One that has no target is passed over.
 */
export function command(
  parameters: Record<string, fc.Arbitrary<unknown>>,
  targetsOf: (stage: Stage) => readonly unknown[],
  act: (stage: Stage, target, drawn) => unknown,
) {
  return fc.record({ ...parameters, target: pick }).map((drawn) => ({
    check: (stage: Stage) => targetsOf(stage).length > 0,
    run: async (stage: Stage) =>
      void (await act(stage, oneOf(targetsOf(stage), drawn.target), drawn)),
  }));
}

export async function playEach(stage: Stage, commands) {
  for (const one of commands) if (one.check(stage)) await one.run(stage);
}
