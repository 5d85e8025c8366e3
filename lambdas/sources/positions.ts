import type { EntityKey } from '../../pipeline/names.ts';
import type { Table } from '../lake/table.ts';
import type { Content, Position, Progress } from '../lake/table-state.ts';

export interface InputTable {
  readonly key: EntityKey;
  readonly table: Table;
}

/** An input that has lost rows since a dependant read it. */
export interface InputRemoval {
  readonly key: EntityKey;
  /** Whether any of them were taken back as wrong. */
  readonly corrected: boolean;
  /** The run that removed them all, if it was a backfill that kept to its range. */
  readonly backfilledBy?: string;
}

/** Where each input stands now, as a dependant records it. */
export function positionsOf(
  inputs: readonly InputTable[],
): Pick<Progress, 'positions' | 'versions' | 'corrections'> {
  const built = inputs.flatMap(({ key, table: { position, logVersion, state } }) =>
    position ? [{ key, position, logVersion, corrections: state.content?.corrections }] : [],
  );
  const corrected = built.flatMap(({ position, corrections }) =>
    corrections ? [[position.tableId, corrections] as const] : [],
  );
  return {
    positions: Object.fromEntries(built.map(({ key, position }) => [key, position])),
    versions: Object.fromEntries(built.map(({ key, logVersion }) => [key, logVersion])),
    corrections: corrected.length > 0 ? Object.fromEntries(corrected) : undefined,
  };
}

export function removalsSince(consumed: Progress, inputs: readonly InputTable[]): InputRemoval[] {
  const positions = alignPositions(consumed, inputs);
  return inputs.flatMap(({ key, table: { position, state } }): InputRemoval | [] => {
    const read = positions?.[key];
    if (!read) return [];
    if (position?.tableId !== read.tableId) return { key, corrected: false };
    if (position.generation === read.generation) return [];
    const {
      corrections = 0,
      backfilledBy,
      backfilledAfter,
      layout,
      restores,
    } = state.content ?? {};
    // An update that the dependant has not read may have moved a key into the range from outside.
    const mayHoldStaleKeys = layout?.key !== undefined && read.seq < (backfilledAfter ?? 0);
    const onlyBackfilled = position.generation === read.generation + 1 && !mayHoldStaleKeys;
    const seen =
      (survivesRestore(read, restores) ? restores?.corrections : undefined) ??
      consumed.corrections?.[read.tableId];
    return {
      key,
      corrected: corrections > (seen ?? 0),
      backfilledBy: onlyBackfilled ? backfilledBy : undefined,
    };
  });
}

/**
 * What a dependant has read, in its inputs' present terms. A rename changes an input's key, and a
 * restore its generation, and neither need change the rows that were read.
 */
export function alignPositions(
  { positions }: Progress,
  inputs: readonly InputTable[],
): Progress['positions'] {
  const aligned = Object.entries(positions ?? {}).map(([key, read]) => {
    const input = inputs.find(({ table }) => table.position?.tableId === read?.tableId);
    return input && read ? [input.key, inPresentGeneration(read, input.table)] : [key, read];
  });
  return positions && Object.fromEntries(aligned);
}

function inPresentGeneration(read: Position, { state: { content } }: Table): Position {
  const stillStands =
    content?.restores?.as === content?.generation && survivesRestore(read, content?.restores);
  return content && stillStands ? { ...read, generation: content.generation } : read;
}

/** Whether the input's latest restore kept all the rows that the dependant had read. */
function survivesRestore(read: Position, restores: Content['restores']): boolean {
  return (restores?.rowsOf ?? []).some(
    ({ generation, seq }) => generation === read.generation && read.seq <= seq,
  );
}
