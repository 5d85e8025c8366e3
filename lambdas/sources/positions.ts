import type { EntityKey } from '../../pipeline/names.ts';
import type { Table } from '../lake/table.ts';
import type { Position, Progress } from '../lake/table-state.ts';

/**
 * What a dependant has read, in its inputs' present terms. A rename changes an input's key, and a
 * restore its generation, and neither need change the rows that were read.
 */
export function alignPositions(
  { positions }: Progress,
  inputs: readonly { key: EntityKey; table: Table }[],
): Progress['positions'] {
  const aligned = Object.entries(positions ?? {}).map(([key, read]) => {
    const input = inputs.find(({ table }) => table.position?.tableId === read?.tableId);
    return input && read ? [input.key, inPresentGeneration(read, input.table)] : [key, read];
  });
  return positions && Object.fromEntries(aligned);
}

function inPresentGeneration(read: Position, { state: { content } }: Table): Position {
  const stillStands =
    content?.restores?.as === content?.generation &&
    content?.restores?.rowsOf.some(
      ({ generation, seq }) => generation === read.generation && read.seq <= seq,
    );
  return content && stillStands ? { ...read, generation: content.generation } : read;
}
