// What `steplake drill` is asked, and what it answers.
import type { NodeKey } from './names.ts';
import type { GivenParams } from './params.ts';

export interface DrillOptions {
  readonly seeds: number;
  readonly firstSeed: number;
  readonly params?: GivenParams;
}

export interface DrillReport {
  readonly seeds: number;
  readonly faultsInjected: number;
  /** Differences from the clean run, those of a second clean run included. */
  readonly mismatches: number;
  /** `differed` says that two clean runs were seen to disagree. */
  readonly nondeterministic: readonly {
    readonly entity: NodeKey;
    readonly reason: string;
    readonly differed: boolean;
  }[];
  readonly failedSeeds: readonly SeedResult[];
}

export interface SeedResult {
  readonly seed: number;
  /** The faults that struck, in order. */
  readonly faults: readonly string[];
  readonly mismatches: readonly Mismatch[];
}

export interface Mismatch {
  readonly entity: NodeKey;
  readonly about: string;
  readonly expected: string;
  readonly found: string;
}
