import type { VNode } from 'preact';
import type { ErrorRecord } from '../../../../pipeline/error-record.ts';

export function ErrorText({ error }: { error: ErrorRecord }): VNode {
  const chain: ErrorRecord[] = [];
  for (let one: ErrorRecord | undefined = error; one; one = one.cause) chain.push(one);
  const text = chain.map(({ name, message }) => `${name}: ${message}`).join('\nCaused by ');
  const frames = chain.flatMap(({ stack }) =>
    stack.split('\n').filter((line) => /^\s+at /.test(line)),
  );
  return (
    <div class="error">
      <pre>{text}</pre>
      {frames.length > 0 && (
        <details>
          <summary>Stack frames</summary>
          <pre>{frames.join('\n')}</pre>
        </details>
      )}
    </div>
  );
}
