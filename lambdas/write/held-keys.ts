import { identifier, matchedIn } from '../../pipeline/sql.ts';
import type { Content } from '../lake/table-state.ts';
import type { Target } from './modes/write-mode.ts';
import { quarantineOf } from './quarantine.ts';

/** Takes the rows of some keys out of the quarantine. `keys` is a relation of the key's columns. */
export async function withoutHeldKeys(
  { workspace, store, content }: Target,
  keys: string,
): Promise<Content> {
  const { key } = content.layout;
  if (!key || content.quarantine.length === 0) return content;
  // The quarantine holds text, so only text can be compared with its statistics.
  const asText = key.map((name) => `${identifier(name)}::varchar as ${identifier(name)}`);
  const texts = await workspace.table('keys', `select ${asText} from ${keys}`);
  const quarantine = quarantineOf(workspace, store, content);
  const { files } = await quarantine.edit({
    removeWhere: matchedIn(texts, key, 'stored'),
    among: await quarantine.mayHold({ key, in: texts }),
  });
  return { ...content, quarantine: files };
}
