import type { Bindings } from '../../pipeline/params.ts';

export interface DatabaseOptions {
  /** The only folder that SQL can read or write. Large queries spill into it. */
  readonly folder: string;
  /** What the clock functions give. @default the real time */
  readonly asOf?: string;
  readonly memoryLimitMiB?: number;
  /** What each `$name` stands for. */
  readonly bindings?: Bindings;
}
