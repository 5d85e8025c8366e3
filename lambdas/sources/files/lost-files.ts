import type { SkippedFile } from '../../lake/table-state.ts';
import type { LostInput } from '../source.ts';
import type { Survey } from './file-survey.ts';
import type { ConsumedFile } from './manifest.ts';

export interface LostFileFacts {
  /** Whether a file's earlier rows stay when it is sent again with other content. */
  readonly keepsEarlierRows: boolean;
  readonly skipped: readonly SkippedFile[];
  /** What a draft has read again already. */
  readonly retaken: ReadonlyMap<string, ConsumedFile>;
}

/** The consumed files whose rows the landing area can no longer give. */
export function lostFiles(
  { manifest, gone, replaced }: Survey,
  { keepsEarlierRows, skipped, retaken }: LostFileFacts,
): LostInput[] {
  const absent = new Set(gone);
  const skips = new Map(skipped.map((skip) => [skip.key, skip]));
  return [...manifest.files.values()].flatMap(
    ({ key, sha256, seq, keptEarlierRows }): LostInput[] => {
      const standsIn = (other: { sha256: string } | undefined): boolean =>
        other !== undefined && (other.sha256 === sha256 || !keepsEarlierRows);
      // To skip a file is to ask for a table without its rows.
      const accountedFor = standsIn(retaken.get(key)) || standsIn(skips.get(key));
      const earlierContent = { name: `the earlier content of ${key}`, file: key };

      if (!accountedFor && absent.has(key))
        return [skips.has(key) ? earlierContent : { name: key, file: key }];
      if (!keepsEarlierRows) return [];
      if (!accountedFor && replaced.has(key)) return [earlierContent];
      return keptEarlierRows ? [{ ...earlierContent, beforeSeq: seq > 0 ? seq : undefined }] : [];
    },
  );
}
