// What extractors and transforms are given.
import { format } from 'node:util';
import type { CodeContext, CodeLog } from '../../pipeline/definition.ts';
import { PermanentError } from '../../pipeline/errors.ts';
import type { Log, LogEntry } from '../../pipeline/log.ts';
import type { Bindings } from '../../pipeline/params.ts';
import type { Plan } from '../../pipeline/plan.ts';
import { hideSecret } from '../../pipeline/redaction.ts';
import type { RunMode } from '../../pipeline/run-options.ts';
import { didYouMean } from '../../pipeline/text.ts';

export type SecretReader = (name: string) => Promise<string>;

export interface CodeSurroundings {
  readonly plan: Plan;
  readonly bindings: Bindings;
  readonly mode: RunMode;
  readonly asOf: string;
  readonly attempt: number;
  readonly signal: AbortSignal;
  readonly log: Log;
  readonly readSecret: SecretReader;
}

export function codeContext({
  plan,
  bindings,
  mode,
  asOf,
  attempt,
  signal,
  log,
  readSecret,
}: CodeSurroundings): CodeContext {
  const params = Object.keys(plan.params).map((name) => [name, bindings[name]?.value]);
  const secrets = new Map<string, string>();
  return {
    signal,
    attempt,
    mode,
    asOf: new Date(asOf),
    stage: plan.stage,
    params: Object.fromEntries(params),
    log: codeLog(log),
    async secret(name) {
      if (!plan.secrets.includes(name)) {
        throw new PermanentError(`The secret ${name} is not among the pipeline's secrets.`, {
          suggestion: `Add it there. ${didYouMean(String(name), plan.secrets)}`,
        });
      }
      const value = secrets.get(name) ?? (await readSecret(name));
      hideSecret(value);
      secrets.set(name, value);
      return value;
    },
  };
}

function codeLog(log: Log): CodeLog {
  const at =
    (level: LogEntry['level']) =>
    (...parts: unknown[]): void =>
      log({ level, message: format(...parts) });
  return Object.assign(at('info'), { info: at('info'), warn: at('warn'), error: at('error') });
}
