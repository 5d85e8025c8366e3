import type { FeedsPlan } from '../../../pipeline/plan.ts';
import type { CheckContext } from '../../step/task-kind.ts';
import { bindRules } from './fusion.ts';
import { requireFeedColumns } from './readings.ts';

export async function checkFeeds(
  { workspace, shapes, note }: CheckContext,
  feeds: FeedsPlan,
): Promise<void> {
  await note(() => bindRules(workspace.db, feeds));
  const columns = shapes.get(feeds.from);
  if (columns) await note(async () => requireFeedColumns(feeds, columns));
}
