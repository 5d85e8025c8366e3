import { requireIterable, unpack } from '../lambdas/sources/pages.ts';
import { rangePages } from '../lambdas/tasks/health/backfill/fetch-rows.ts';
import type { ExtractEntity, Page, PipelineDefinition } from '../pipeline/definition.ts';
import type { Feeds, RangeContext } from '../pipeline/feed-definition.ts';

/** Keeps what extractors yield in one run, and gives the same to every later one. */
export class Recording {
  private readonly pages = new Map<string, Page[]>();
  private readonly ranges = new Map<string, Promise<(readonly object[])[]>>();
  /** The entities whose extractors gave a cursor. */
  readonly paged = new Set<string>();

  constructor(private readonly declared: PipelineDefinition) {}

  recorder(): PipelineDefinition {
    const { pages, paged } = this;
    return this.withExtractors(
      (name, entity) =>
        async function* (context) {
          // A retry from the same cursor takes the place of the try that failed.
          const kept: Page[] = [];
          pages.set(callOf(name, context.cursor), kept);
          for await (const page of requireIterable(await entity.extract(context), 'extract')) {
            const { rows, cursor, last, overlaps } = unpack(page);
            if (cursor !== undefined) paged.add(name);
            kept.push({
              rows: rows.map((row) => (row instanceof Object ? { ...row } : row)),
              cursor: structuredClone(cursor),
              last,
              overlaps,
            });
            yield page;
          }
        },
    );
  }

  /** Past the last cursor that was recorded, a source has nothing new. */
  player(): PipelineDefinition {
    return this.withExtractors(
      (name) =>
        ({ cursor }) =>
          this.pages.get(callOf(name, cursor)) ?? [],
    );
  }

  private withExtractors(
    make: (name: string, entity: ExtractEntity) => ExtractEntity['extract'],
  ): PipelineDefinition {
    const bronze = Object.entries(this.declared.bronze ?? {}).map(([name, entity]) => [
      name,
      'extract' in entity ? { ...entity, extract: make(name, entity) } : entity,
    ]);
    return { ...this.declared, bronze: Object.fromEntries(bronze), feeds: this.feeds() };
  }

  /** Each gap is fetched once, and its answer or its failure is given to every run. */
  private feeds(): Feeds | undefined {
    const { feeds } = this.declared;
    const { ranges } = this;
    const sources = Object.entries(feeds?.sources ?? {}).map(([id, source]) => {
      async function* fetchRange(context: RangeContext): AsyncIterable<readonly object[]> {
        const call = callOf(id, [context.from, context.to]);
        const pages = ranges.get(call) ?? collect(rangePages(source, context));
        ranges.set(call, pages);
        yield* await pages;
      }
      return [id, source.fetchRange ? { ...source, fetchRange } : source];
    });
    return feeds && { ...feeds, sources: Object.fromEntries(sources) };
  }
}

function callOf(name: string, cursor: unknown): string {
  return JSON.stringify([name, cursor]);
}

async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}
