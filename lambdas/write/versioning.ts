import type { Content } from '../lake/table-state.ts';
import type { WriteContext } from './write-context.ts';

/** How rows came to leave a table. */
export interface Removal {
  /** They were taken back as wrong, rather than deleted or overwritten by their source. */
  readonly corrects?: boolean;
  /** Set by a backfill that removed rows in its own range alone. */
  readonly onlyInRange?: boolean;
}

/** Marks content with what its dependants need to know about the change that it makes. */
export function versioned(
  { table, run, asOf }: WriteContext,
  content: Content,
  removal: Removal | undefined,
): Content {
  const before = table.content;
  if (!before) return { ...content, generation: 0, dataSeq: table.nextSeq, changedAsOf: asOf };

  const { generation, dataSeq, restores, backfilledBy, backfilledAfter, corrections } = before;
  const marks = { generation, dataSeq, restores, backfilledBy, backfilledAfter, corrections };
  const kept = { ...content, ...marks };
  // A refresh stands for an overwrite, which freshness and dependants see even if its rows are the same.
  const restatesRows = content.refresh !== undefined && content.files.length > 0;
  if (!rowsDiffer(before, content) && !restatesRows)
    return { ...kept, changedAsOf: before.changedAsOf ?? before.asOf };

  const changed = { ...kept, dataSeq: table.nextSeq, changedAsOf: asOf };
  if (!removal) return changed;
  return {
    ...changed,
    generation: generation + 1,
    backfilledBy: removal.onlyInRange ? run.runId : undefined,
    backfilledAfter: removal.onlyInRange ? dataSeq : undefined,
    corrections: removal.corrects ? (corrections ?? 0) + 1 : corrections,
  };
}

export function rowsDiffer(before: Content, after: Content): boolean {
  const paths = ({ files }: Content): string => files.map(({ path }) => path).join();
  return (
    paths(before) !== paths(after) ||
    JSON.stringify(before.columns) !== JSON.stringify(after.columns)
  );
}
