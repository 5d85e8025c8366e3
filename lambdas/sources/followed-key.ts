// An incremental merge that has its input's key makes each of its rows from that key's row in the
// input. So the keys that changed there are all that it must state again.

import { isDeepStrictEqual } from 'node:util';
import { type EntityKey, SEQ } from '../../pipeline/names.ts';
import { columnList } from '../../pipeline/sql.ts';
import { mergeKeyOf } from '../../pipeline/traits.ts';
import { changedFiles } from '../lake/changed-files.ts';
import type { Table } from '../lake/table.ts';
import type { Content, LogVersion, Progress } from '../lake/table-state.ts';
import { changeSet } from '../sql/change-set.ts';
import { FileSet } from '../sql/file-set.ts';
import type { Changes } from '../sql/relation.ts';
import { isMissingObject } from '../store/object-store.ts';
import type { InputRemoval } from './positions.ts';
import type { SourceContext } from './source.ts';

export class FollowedKey {
  /** By the version that was read. */
  private readonly deletedSince = new Map<number, Promise<string | undefined>>();

  /** `columns` are the input's names for the columns of the entity's key. */
  constructor(
    private readonly context: SourceContext,
    private readonly input: EntityKey,
    private readonly columns: readonly string[],
  ) {}

  /** A relation of the keys that a removal took from the input. Undefined means that the entity must rebuild. */
  async deletedKeys(consumed: Progress, { corrected }: InputRemoval): Promise<string | undefined> {
    const input = await this.context.inputs.table(this.input);
    const read = consumed.versions?.[this.input];
    if (!read || !this.isKeyedAlike(input) || this.hasOlderRows()) return undefined;
    // A restore or another tool can also bring in rows whose `_seq` does not show them to be new.
    if (corrected || (input.state.lastExternalChange ?? -1) > read.version) return undefined;

    const deleted = this.deletedSince.get(read.version) ?? this.findDeleted(input, read);
    this.deletedSince.set(read.version, deleted);
    return deleted;
  }

  /** A table of the keys that are among `changes` or were deleted, under the entity's names for them. */
  async restatedKeys(
    consumed: Progress,
    { files, condition }: Changes,
    removal: InputRemoval | undefined,
  ): Promise<string | undefined> {
    const { entity, inputs, workspace } = this.context;
    if (!this.isKeyedAlike(await inputs.table(this.input))) return undefined;
    const rows = await files.scan({ columns: [...this.columns, SEQ] });
    const changed = `select ${columnList(this.columns)} from ${rows} where ${condition}`;
    const deleted = removal && (await this.deletedKeys(consumed, removal));
    return workspace.table(
      'restated',
      `from (${changed} ${deleted ? `union all from ${deleted}` : ''})
        as restated(${columnList(mergeKeyOf(entity.write) ?? [])})`,
    );
  }

  private async findDeleted(input: Table, read: LogVersion): Promise<string | undefined> {
    const { workspace } = this.context;
    const changed = await changedFiles(input, read);
    if (!changed) return undefined;
    const rows = FileSet.ofRows(workspace, input.store, input.content as Content);
    try {
      const keys = await changeSet(workspace, rows, changed, this.columns);
      return `(select ${columnList(this.columns)} from ${keys} where __weight < 0)`;
    } catch (error) {
      // Another tool's VACUUM leaves no word of what it has removed.
      if (isMissingObject(error)) return undefined;
      throw error;
    }
  }

  /** The plan has the input's declared key, and its rows keep the old one until they are refreshed. */
  private isKeyedAlike({ content }: Table): boolean {
    const stored = content && mergeKeyOf(content.layout);
    const names = stored?.map((name) => name.toLowerCase());
    return isDeepStrictEqual(names?.toSorted(), this.columns.toSorted());
  }

  /** Nothing was proved of the definition that such rows follow. */
  private hasOlderRows(): boolean {
    const { entity, table } = this.context;
    const { definitionHash = entity.definitionHash, mixesDefinitions = false } =
      table.content ?? {};
    return mixesDefinitions || definitionHash !== entity.definitionHash;
  }
}
