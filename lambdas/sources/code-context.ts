// What extractors and transforms are given.

import { format } from 'node:util';
import type { CodeContext, CodeLog } from '../../pipeline/definition.ts';
import { PermanentError } from '../../pipeline/errors.ts';
import type { Log, LogEntry } from '../../pipeline/log.ts';
import { bindParams } from '../../pipeline/params.ts';
import { hideSecret } from '../../pipeline/redaction.ts';
import { didYouMean } from '../../pipeline/text.ts';
import type { StepControls, StepRequest, StepWorld } from '../protocol/step.ts';

export function codeContext(
  { run, attempt }: StepRequest,
  { plan, readSecret }: StepWorld,
  { signal, log, onSecret }: StepControls,
  asOf: string,
): CodeContext {
  const bindings = bindParams(plan, run.params);
  const params = Object.keys(plan.params).map((name) => [name, bindings[name]?.value]);
  const secrets = new Map<string, string>();
  return {
    signal,
    attempt,
    mode: run.mode,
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
      await onSecret?.(value);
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
