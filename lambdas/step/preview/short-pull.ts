import type { ExtractEntity, Page, PipelineDefinition } from '../../../pipeline/definition.ts';
import { splitKey } from '../../../pipeline/names.ts';
import type { EntityPlan } from '../../../pipeline/plan.ts';
import { requireIterable, unpack } from '../../sources/pages.ts';

/** Ends an extractor's pull once it has given enough rows to show. Its source may be huge, or endless. */
export class ShortPull {
  /** How many rows had come when the pull was ended. Undefined if it has reached its own end. */
  stoppedAfter: number | undefined;
  private rows = 0;

  constructor(
    private readonly entity: EntityPlan,
    private readonly enough: number,
  ) {}

  appliedTo(definition: PipelineDefinition): PipelineDefinition {
    if (this.entity.source.kind !== 'extract') return definition;
    const { name } = splitKey(this.entity.key);
    const declared = definition.bronze?.[name] as ExtractEntity;
    const extract: ExtractEntity['extract'] = (context) => this.pages(declared, context);
    return { ...definition, bronze: { ...definition.bronze, [name]: { ...declared, extract } } };
  }

  private async *pages(
    declared: ExtractEntity,
    context: Parameters<ExtractEntity['extract']>[0],
  ): AsyncGenerator<Page> {
    let usesCursors = context.cursor !== undefined;
    // A step refuses rows that come after its last cursor.
    let mayStop = true;
    for await (const page of requireIterable(await declared.extract(context), 'extract')) {
      const { rows, cursor } = unpack(page);
      // Only a further row shows that the pull was not whole.
      if (mayStop && rows.length > 0 && this.rows >= Math.max(this.enough, 1)) {
        this.stoppedAfter = this.rows;
        return;
      }
      this.rows += rows.length;
      usesCursors ||= cursor !== undefined;
      mayStop = !usesCursors || cursor !== undefined;
      yield page;
    }
  }
}
