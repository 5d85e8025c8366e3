import { SNAPSHOT_DATE } from '../../pipeline/names.ts';
import type { Reading, SourcePlan } from '../../pipeline/plan.ts';
import { HandoffSource } from '../handoff/handoff-source.ts';
import { Inbox } from '../handoff/inbox.ts';
import { ExtractSource } from '../ingest/extract-source.ts';
import { FileSource } from '../ingest/files/file-source.ts';
import type { Source, SourceContext } from '../ingest/source.ts';
import { TableSource } from '../ingest/table-source.ts';
import type { StepWorld } from './step.ts';

export async function sourceOf(
  context: SourceContext,
  { givenRows, ledger, peers }: StepWorld,
): Promise<Source> {
  const { source, key } = context.entity;
  if (source.kind === 'sql' || source.kind === 'transform') return new TableSource(context, source);
  const rows = givenRows?.[key];
  if (rows) return new ExtractSource(context, givenReading(source), () => [rows]);
  switch (source.kind) {
    case 'files':
      return new FileSource(context, source);
    case 'extract':
      return new ExtractSource(context, source.reading);
    case 'handoff':
      return new HandoffSource(context, source, new Inbox(await ledger(), source.from), peers);
  }
}

/** Rows given in place of snapshot files bring their own date, since they have no path. */
function givenReading(source: Extract<SourcePlan, { reading: Reading }>): Reading {
  if (source.kind !== 'files' || !source.snapshot) return source.reading;
  return {
    ...source.reading,
    columns: [...source.reading.columns, { name: SNAPSHOT_DATE, type: 'date' }],
  };
}
