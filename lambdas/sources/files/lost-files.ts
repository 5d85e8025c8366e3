import type { SkippedFile } from '../../lake/table-state.ts';
import type { LostInput } from '../source.ts';
import type { Survey } from './file-survey.ts';
import type { ConsumedFile } from './manifest.ts';

export interface LostFileFacts {
  /** Whether a file's earlier rows stay when it is sent again with other content. */
  readonly keepsEarlierRows: boolean;
  readonly skipped: readonly SkippedFile[];
  /** What a draft has read again already. */
  readonly readAgain: ReadonlyMap<string, ConsumedFile>;
}

/** The consumed files whose rows the landing area can no longer give. */
export function lostFiles(
  { manifest, gone, replaced }: Survey,
  { keepsEarlierRows, skipped, readAgain }: LostFileFacts,
): LostInput[] {
  const absent = new Set(gone);
  const skips = new Map(skipped.map((skip) => [skip.key, skip]));
  return [...manifest.files.values()].flatMap(({ key, sha256, keptEarlierRows }): LostInput[] => {
    const covers = (other: { sha256: string } | undefined): boolean =>
      other !== undefined && (other.sha256 === sha256 || !keepsEarlierRows);
    // To skip a file is to ask for a table without its rows.
    const accountedFor = covers(readAgain.get(key)) || covers(skips.get(key));
    if (!accountedFor && absent.has(key)) return [{ name: key, resent: skips.has(key) }];
    const resent = keptEarlierRows || (!accountedFor && replaced.has(key));
    return keepsEarlierRows && resent ? [{ name: key, resent }] : [];
  });
}
